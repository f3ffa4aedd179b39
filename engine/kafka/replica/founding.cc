#include "kafka/replica/founding.h"

#include "absl/strings/str_cat.h"
#include "api/defaults.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "core/option_changes.h"
#include "learn/learner.h"

namespace priorstream::kafka::replica {

absl::StatusOr<stored::Founding> FoundingOf(const WorkerOptions& options, const Topics& topics) {
  stored::Founding founding;
  founding.set_model(options.model);
  v1::ModelOptions given = options.model_options;
  FillNewDefaults(given);
  ASSIGN_OR_RETURN(*founding.mutable_options(), learn::ResolveOptions(std::move(given)));
  founding.set_topic(options.input.topic);
  founding.set_partitioner(options.input.partitioner);
  founding.set_output_room(topics.output.room);
  founding.set_transactional_id(options.group);
  for (const auto& [name, value] : options.cluster.properties) {
    if (name == "transactional.id") founding.set_transactional_id(value);
  }
  return founding;
}

absl::Status CheckFounding(const WorkerOptions& options, const Topics& topics,
                           const stored::Founding& group) {
  ASSIGN_OR_RETURN(const stored::Founding ours, FoundingOf(options, topics));
  const auto differs = [](const std::string& what) {
    return absl::FailedPreconditionError(absl::StrCat("the group was started with ", what,
                                                      "; give the same flags, or another --group"));
  };
  if (ours.topic() != group.topic()) return differs("--topic " + Quote(group.topic()));
  if (ours.model() != group.model()) return differs("--model " + Quote(group.model()));
  if (ours.partitioner() != group.partitioner()) {
    return differs("--partitioner " + Quote(group.partitioner()));
  }
  // Only under the same ids can one fence the other.
  if (ours.transactional_id() != group.transactional_id()) {
    return differs("the transactional.id " + Quote(group.transactional_id()));
  }
  const v1::ModelOptions& first = group.options();
  if (core::CheckSameOptions(group.model(), options.model_options, first, first).ok()) {
    return absl::OkStatus();
  }
  return differs(absl::StrCat("the options { ", first.ShortDebugString(), " }, not { ",
                              ours.options().ShortDebugString(), " }"));
}

}  // namespace priorstream::kafka::replica
