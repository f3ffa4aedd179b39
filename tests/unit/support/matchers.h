#ifndef PRIORSTREAM_TESTS_SUPPORT_MATCHERS_H_
#define PRIORSTREAM_TESTS_SUPPORT_MATCHERS_H_

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "priorstream/service.h"
#include "support/workload.h"

namespace priorstream::test {

using Code = absl::StatusCode;

inline testing::AssertionResult Fails(const absl::Status& status, Code code,
                                      const std::string& part) {
  if (status.code() == code && status.ToString().find(part) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the status is " << status;
}

inline testing::AssertionResult Fails(const v1::Reply& reply, Code code, const std::string& part) {
  if (reply.result_case() != v1::Reply::RESULT_NOT_SET) {
    return testing::AssertionFailure() << "there is a result: " << reply.DebugString();
  }
  return Fails(StatusOf(reply), code, part);
}

inline testing::AssertionResult SameReplies(const std::vector<v1::Reply>& a,
                                            const std::vector<v1::Reply>& b) {
  if (a.size() != b.size()) return testing::AssertionFailure() << "different numbers of replies";
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (Bytes(a[i]) == Bytes(b[i])) continue;
    return testing::AssertionFailure() << a[i].DebugString() << "is not\n" << b[i].DebugString();
  }
  return testing::AssertionSuccess();
}

// Sends a request in text format.
inline v1::Reply Send(Service& service, const std::string& text) {
  return service.Call(ParseRequest(text));
}

// The same, for one that has to succeed.
inline v1::Reply Must(Service& service, const std::string& text) {
  v1::Reply reply = Send(service, text);
  EXPECT_EQ(reply.code(), 0) << text << ": " << reply.message();
  return reply;
}

inline v1::StatsReply::Model StatsOf(Service& service) { return service.Stats().value().models(0); }

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_SUPPORT_MATCHERS_H_
