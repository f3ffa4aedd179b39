#ifndef PRIORSTREAM_TESTS_FUZZ_EDITOR_H_
#define PRIORSTREAM_TESTS_FUZZ_EDITOR_H_

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "google/protobuf/message.h"
#include "priorstream/limits.h"

namespace priorstream::fuzz {

// Reads the fuzzer's bytes as choices: which field of a message to edit, and how.
// Few random bytes parse as a request, but every edit of a request is one.
class Editor {
 public:
  using Message = google::protobuf::Message;

  explicit Editor(std::string_view input) : input_(input) {}

  bool done() const { return input_.empty(); }

  // Below `count`, and 0 once the input is used up.
  int Choose(std::size_t count) {
    if (done()) return 0;
    const auto byte = static_cast<std::uint8_t>(input_.front());
    input_.remove_prefix(1);
    return static_cast<int>(byte % count);
  }

  // Clears, sets, extends or shortens one field, in or below `message`.
  void Edit(Message& message) {
    const auto& descriptor = *message.GetDescriptor();
    if (descriptor.field_count() == 0) return;
    const Field* field = descriptor.field(Choose(descriptor.field_count()));
    const auto& reflection = *message.GetReflection();
    const int action = Choose(8);
    const int size = field->is_repeated() ? reflection.FieldSize(message, field) : 0;
    if (action == 0) {
      reflection.ClearField(&message, field);
    } else if (!field->is_repeated()) {
      Write(message, field);
    } else if (action == 1 && size > 0) {
      reflection.RemoveLast(&message, field);
    } else if (action == 2 || size == 0) {
      // Enough for a whole column.
      for (int count = 1 + Choose(4); count > 0; --count) Write(message, field);
    } else if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
      Edit(*reflection.MutableRepeatedMessage(&message, field, Choose(size)));
    } else {
      Write(message, field);
      reflection.SwapElements(&message, field, Choose(size), size);
      reflection.RemoveLast(&message, field);
    }
  }

 private:
  using Field = google::protobuf::FieldDescriptor;
  using Reflection = google::protobuf::Reflection;

  double Real() {
    using Limits = std::numeric_limits<double>;
    const std::array values = {0.0,
                               1.0,
                               0.5,
                               2.0,
                               1e-9,
                               1e6,
                               1.7e9,
                               1e-160,
                               1e200,
                               Limits::max(),
                               Limits::denorm_min(),
                               1e-30,
                               1e15,
                               limits::kMagnitude,
                               Limits::infinity(),
                               Limits::quiet_NaN()};
    const int choice = Choose(2 * values.size());
    return (choice % 2 == 0 ? 1 : -1) * values[choice / 2];
  }

  // Small, or past every limit: those between are only slow.
  std::int64_t Integer() {
    const std::array<std::int64_t, 10> values = {0,  1,         2,         3,         17,
                                                 -1, 2'000'000, INT32_MAX, INT64_MAX, INT64_MIN};
    return values[Choose(values.size())];
  }

  std::string Text() {
    const std::array<std::string, 9> values = {
        "",          "x",      "day",
        "day=0",     "task-3", "item-1",
        "intercept", "\xff",   std::string(limits::kNameBytes + 1, 'n')};
    return values[Choose(values.size())];
  }

  // Sets a singular field, or adds to a repeated one.
  void Write(Message& message, const Field* field) {
    const Reflection& reflection = *message.GetReflection();
    const auto put = [&](auto set, auto add, auto value) {
      (reflection.*(field->is_repeated() ? add : set))(&message, field, value);
    };
    switch (field->cpp_type()) {
      case Field::CPPTYPE_DOUBLE:
        return put(&Reflection::SetDouble, &Reflection::AddDouble, Real());
      case Field::CPPTYPE_INT64:
        return put(&Reflection::SetInt64, &Reflection::AddInt64, Integer());
      case Field::CPPTYPE_UINT64:
        return put(&Reflection::SetUInt64, &Reflection::AddUInt64, Integer());
      case Field::CPPTYPE_UINT32:
        return put(&Reflection::SetUInt32, &Reflection::AddUInt32, Integer());
      case Field::CPPTYPE_BOOL:
        return put(&Reflection::SetBool, &Reflection::AddBool, Choose(2) == 1);
      case Field::CPPTYPE_ENUM:
        return put(&Reflection::SetEnumValue, &Reflection::AddEnumValue, Choose(5));
      case Field::CPPTYPE_STRING:
        return field->is_repeated() ? reflection.AddString(&message, field, Text())
                                    : reflection.SetString(&message, field, Text());
      default:
        return Edit(field->is_repeated() ? *reflection.AddMessage(&message, field)
                                         : *reflection.MutableMessage(&message, field));
    }
  }

  std::string_view input_;
};

}  // namespace priorstream::fuzz

#endif  // PRIORSTREAM_TESTS_FUZZ_EDITOR_H_
