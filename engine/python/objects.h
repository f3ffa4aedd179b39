#ifndef PRIORSTREAM_PYTHON_OBJECTS_H_
#define PRIORSTREAM_PYTHON_OBJECTS_H_

#include <Python.h>
#include <unistd.h>

#include <exception>
#include <memory>
#include <string_view>

// Python's objects and its lock, for C++.
namespace priorstream::python {

// Thrown once Python's own exception is set.
struct Raised : std::exception {};

[[noreturn]] inline void Raise(PyObject* kind, const char* message) {
  PyErr_SetString(kind, message);
  throw Raised();
}

struct DropReference {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Reference = std::unique_ptr<PyObject, DropReference>;

// Takes the result of a function that returns a new reference, or null on an error.
inline Reference Own(PyObject* object) {
  if (object == nullptr) throw Raised();
  return Reference(object);
}

inline Reference Attribute(PyObject* object, const char* name) {
  return Own(PyObject_GetAttrString(object, name));
}

// Calls `visit` with each item of anything that Python can iterate over.
template <class Visit>
void ForEach(PyObject* items, Visit visit) {
  const Reference iterator = Own(PyObject_GetIter(items));
  while (const Reference item{PyIter_Next(iterator.get())}) visit(item.get());
  if (PyErr_Occurred() != nullptr) throw Raised();
}

// These two last as long as the object.
inline std::string_view BytesOf(PyObject* object) {
  char* data = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(object, &data, &size) != 0) throw Raised();
  return {data, static_cast<std::size_t>(size)};
}

inline std::string_view TextOf(PyObject* object) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(object, &size);
  if (data == nullptr) throw Raised();
  return {data, static_cast<std::size_t>(size)};
}

inline Reference NewBytes(std::string_view bytes) {
  return Own(PyBytes_FromStringAndSize(bytes.data(), std::ssize(bytes)));
}

inline Reference NewText(std::string_view text) {
  return Own(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

inline void Append(const Reference& list, const Reference& item) {
  if (PyList_Append(list.get(), item.get()) != 0) throw Raised();
}

// An array's memory, which stays where it is while this lasts.
class Buffer {
 public:
  Buffer(PyObject* object, int flags) {
    if (PyObject_GetBuffer(object, &view_, flags) != 0) throw Raised();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  const Py_buffer* operator->() const { return &view_; }

 private:
  Py_buffer view_{};
};

// Lets other threads run Python during `work`, which must touch none of its objects.
template <class Work>
void WithoutGil(Work work) {
  PyThreadState* const state = PyEval_SaveThread();
  std::exception_ptr thrown;
  try {
    work();
  } catch (...) {
    thrown = std::current_exception();
  }
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // Python is exiting, and ends its daemon threads here. Unwinding would release its objects.
    for (;;) pause();
  }
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace priorstream::python

#endif  // PRIORSTREAM_PYTHON_OBJECTS_H_
