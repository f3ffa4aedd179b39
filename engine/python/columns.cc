#include "python/columns.h"

namespace priorstream::python {

template <class T>
Strided<T> Columns::Borrow(PyObject* array) {
  const Buffer& buffer = buffers_.emplace_back(array, PyBUF_STRIDES);
  if (buffer->ndim != 1 || buffer->itemsize != sizeof(T)) {
    Raise(PyExc_TypeError, "a column is not a one-dimensional array of 64-bit values");
  }
  return {static_cast<const char*>(buffer->buf), buffer->strides[0],
          static_cast<std::size_t>(buffer->shape[0])};
}

template <class T>
Strided<T> Columns::BorrowColumn(PyObject* array) {
  const Strided<T> column = Borrow<T>(array);
  if (column.size != rows()) Raise(PyExc_ValueError, "the columns differ in length");
  return column;
}

Texts Columns::ReadTexts(PyObject* texts) {
  Texts read{BorrowColumn<std::int64_t>(Attribute(texts, "codes").get())};
  ForEach(Attribute(texts, "texts").get(),
          [&](PyObject* text) { read.texts.emplace_back(TextOf(text)); });
  return read;
}

Columns::Columns(PyObject* columns, PyObject* task_texts, PyObject* run_starts) {
  starts = Borrow<std::int64_t>(run_starts);
  bool rising = starts.size > 0 && starts[0] == 0;
  for (std::size_t i = 1; i < starts.size; ++i) rising = rising && starts[i - 1] < starts[i];
  if (!rising) Raise(PyExc_ValueError, "the runs' starts do not rise from 0");
  tasks = ReadTexts(task_texts);

  const auto each = [&](const char* name, auto visit) {
    ForEach(Attribute(columns, name).get(), visit);
  };
  const auto read_numbers = [&](const char* name, Numbers& field) {
    each(name, [&](PyObject* array) { field.push_back(BorrowColumn<double>(array)); });
  };
  read_numbers("features", features);
  read_numbers("labels", labels);
  read_numbers("weights", weights);
  read_numbers("offsets", offsets);
  read_numbers("losses", losses);
  if (const Reference array = Attribute(columns, "times"); array.get() != Py_None) {
    times = BorrowColumn<std::int64_t>(array.get());
  }
  if (const Reference texts = Attribute(columns, "items"); texts.get() != Py_None) {
    items = ReadTexts(texts.get());
  }
  each("shared", [&](PyObject* texts) { shared.push_back(ReadTexts(texts)); });

  const auto part = [](PyObject* pair, int i) { return Own(PySequence_GetItem(pair, i)); };
  each("numbers", [&](PyObject* pair) {
    numbers.emplace_back(TextOf(part(pair, 0).get()), BorrowColumn<double>(part(pair, 1).get()));
  });
  each("categories", [&](PyObject* pair) {
    categories.emplace_back(TextOf(part(pair, 0).get()), ReadTexts(part(pair, 1).get()));
  });
  named_ = Own(PySequence_Tuple(Attribute(columns, "named").get()));
  ForEach(named_.get(), [&](PyObject* message) { named.push_back(BytesOf(message)); });
  if (!named.empty() && named.size() != rows()) {
    Raise(PyExc_ValueError, "the columns differ in length");
  }
}

}  // namespace priorstream::python
