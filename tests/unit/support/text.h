#ifndef PRIORSTREAM_TESTS_SUPPORT_TEXT_H_
#define PRIORSTREAM_TESTS_SUPPORT_TEXT_H_

#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"

// Messages in protobuf's text format.
namespace priorstream::test {

template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

// The options of a model with the experts e0, e1, ...
inline std::string Experts(int count) {
  std::string options = "loss { experts {";
  for (int j = 0; j < count; ++j) absl::StrAppend(&options, " names: 'e", j, "'");
  return options + " } } ";
}

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_SUPPORT_TEXT_H_
