#include "python/event.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "priorstream/limits.h"
#include "python/columns.h"

namespace priorstream::python {
namespace {

// Types are compared exactly, so no conversion here runs a subclass's code.
struct NumpyTypes {
  PyObject *ndarray, *float64, *float32, *int64, *int32, *bool_;
} numpy;

bool Is(PyObject* value, const void* type) { return Py_TYPE(value) == type; }

bool IsInteger(PyObject* value) {
  return Is(value, &PyLong_Type) || Is(value, numpy.int64) || Is(value, numpy.int32);
}

// Whether a conversion that returned -1 meant it.
bool NoError() {
  if (PyErr_Occurred() == nullptr) return true;
  PyErr_Clear();
  return false;
}

std::optional<double> NumberOf(PyObject* value) {
  if (!(Is(value, &PyFloat_Type) || Is(value, numpy.float64) || IsInteger(value) ||
        Is(value, &PyBool_Type) || Is(value, numpy.float32) || Is(value, numpy.bool_))) {
    return std::nullopt;
  }
  const double number = PyFloat_AsDouble(value);
  if (!std::isfinite(number) || (number == -1 && !NoError())) return std::nullopt;
  return number;
}

std::optional<std::int64_t> IntegerOf(PyObject* value) {
  if (!IsInteger(value)) return std::nullopt;
  const std::int64_t integer = PyLong_AsLongLong(value);
  if (integer == -1 && !NoError()) return std::nullopt;
  return integer;
}

bool AddNumber(PyObject* value, google::protobuf::RepeatedField<double>& field) {
  const std::optional<double> number = NumberOf(value);
  if (number) field.Add(*number);
  return number.has_value();
}

bool ReadDict(PyObject* dict, v1::NamedFeatures& named) {
  std::string name;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &key, &value) != 0;) {
    if (!ReadName(key, name)) return false;
    if (const std::optional<double> number = NumberOf(value)) {
      (*named.mutable_numbers())[name] = *number;
    } else if (!ReadName(value, (*named.mutable_categories())[name])) {
      return false;
    }
  }
  return true;
}

template <class T>
bool AddFinite(const Buffer& buffer, google::protobuf::RepeatedField<double>& field) {
  const Strided<T> values{static_cast<const char*>(buffer->buf), buffer->strides[0],
                          static_cast<std::size_t>(buffer->shape[0])};
  for (std::size_t i = 0; i < values.size; ++i) {
    if (!std::isfinite(values[i])) return false;
    field.Add(values[i]);
  }
  return true;
}

bool ReadArray(PyObject* array, google::protobuf::RepeatedField<double>& field) try {
  const Buffer buffer(array, PyBUF_RECORDS_RO);
  if (buffer->ndim != 1 || buffer->shape[0] > limits::kFeatures) return false;
  const std::string_view format = buffer->format;
  if (format == "d") return AddFinite<double>(buffer, field);
  return format == "f" && AddFinite<float>(buffer, field);
} catch (const Raised&) {
  // An array of times has no buffer.
  PyErr_Clear();
  return false;
}

bool ReadFeatures(PyObject* x, v1::Rows& rows) {
  if (Is(x, &PyDict_Type)) {
    return PyDict_Size(x) <= limits::kListValues && ReadDict(x, *rows.add_named());
  }
  auto& features = *rows.mutable_features();
  if (Is(x, numpy.ndarray)) return ReadArray(x, features) && !features.empty();
  const bool list = Is(x, &PyList_Type);
  if (!list && !Is(x, &PyTuple_Type)) return false;
  const Py_ssize_t size = Py_SIZE(x);
  if (size == 0 || size > limits::kFeatures) return false;
  for (Py_ssize_t i = 0; i < size; ++i) {
    if (!AddNumber(list ? PyList_GetItem(x, i) : PyTuple_GetItem(x, i), features)) return false;
  }
  return true;
}

}  // namespace

void FindNumpyTypes() {
  const Reference module = Own(PyImport_ImportModule("numpy"));
  const auto type = [&](const char* name) { return Attribute(module.get(), name).release(); };
  numpy = {type("ndarray"), type("float64"), type("float32"),
           type("int64"),   type("int32"),   type("bool_")};
}

bool ReadName(PyObject* name, std::string& text) {
  if (!Is(name, &PyUnicode_Type)) return false;
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(name, &size);
  if (data == nullptr) {
    PyErr_Clear();
    return false;
  }
  if (static_cast<std::size_t>(size) > limits::kNameBytes) return false;
  text.assign(data, size);
  return true;
}

bool ReadId(PyObject* id, std::string& text) {
  const std::optional<std::int64_t> integer = IntegerOf(id);
  if (!integer) return ReadName(id, text) && !text.empty();
  std::array<char, 24> digits{};
  text.assign(digits.begin(), std::to_chars(digits.begin(), digits.end(), *integer).ptr);
  return true;
}

bool ReadEvent(const Event& event, v1::Rows& rows) {
  bool any = false;
  const auto given = [&](PyObject* value) {
    any = any || value != Py_None;
    return value != Py_None;
  };
  if (given(event.x) && !ReadFeatures(event.x, rows)) return false;
  if (given(event.y) && !AddNumber(event.y, *rows.mutable_labels())) return false;
  if (given(event.weight) && !AddNumber(event.weight, *rows.mutable_weights())) return false;
  if (given(event.offset) && !AddNumber(event.offset, *rows.mutable_offsets())) return false;
  if (given(event.item) && !ReadId(event.item, *rows.add_items())) return false;
  if (given(event.time)) {
    const std::optional<std::int64_t> time = IntegerOf(event.time);
    if (!time) return false;
    rows.add_times(*time);
  }
  rows.set_count(1);
  return any;
}

}  // namespace priorstream::python
