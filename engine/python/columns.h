#ifndef PRIORSTREAM_PYTHON_COLUMNS_H_
#define PRIORSTREAM_PYTHON_COLUMNS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "python/objects.h"

namespace priorstream::python {

// A one-dimensional array, read where it lies, whatever its stride and alignment.
template <class T>
struct Strided {
  T operator[](std::size_t i) const {
    T value;
    std::memcpy(&value, data + static_cast<std::ptrdiff_t>(i) * stride, sizeof(T));
    return value;
  }

  const char* data = nullptr;
  std::ptrdiff_t stride = 0;
  std::size_t size = 0;
};

// Each row's place among the different texts of a column.
struct Texts {
  // A gap has the code -1, and is empty.
  const std::string& operator[](std::size_t row) const { return texts.at(codes[row] + 1); }

  Strided<std::int64_t> codes;
  std::vector<std::string> texts = {""};
};

// The columns of `observe_many`, which Python has checked: see `Columns` in _rows.py. They are
// made and destroyed under the GIL, and read without it.
class Columns {
 public:
  // A field of `v1::Rows`, with an array for each of its columns.
  using Numbers = std::vector<Strided<double>>;

  // Run i is the rows from `starts[i]` to `starts[i + 1]`, and the last start is their number.
  Columns(PyObject* columns, PyObject* task_texts, PyObject* run_starts);

  std::size_t runs() const { return starts.size - 1; }
  std::size_t rows() const { return starts[runs()]; }
  bool has_named() const { return !numbers.empty() || !categories.empty() || !named.empty(); }

  Strided<std::int64_t> starts;
  Texts tasks;
  Numbers features, labels, weights, offsets, losses;
  std::optional<Strided<std::int64_t>> times;
  std::optional<Texts> items;
  std::vector<Texts> shared;
  // Named features by column, or else as a serialised message for each row.
  std::vector<std::pair<std::string, Strided<double>>> numbers;
  std::vector<std::pair<std::string, Texts>> categories;
  std::vector<std::string_view> named;

 private:
  template <class T>
  Strided<T> Borrow(PyObject* array);
  template <class T>
  Strided<T> BorrowColumn(PyObject* array);
  Texts ReadTexts(PyObject* texts);

  std::deque<Buffer> buffers_;
  Reference named_;
};

}  // namespace priorstream::python

#endif  // PRIORSTREAM_PYTHON_COLUMNS_H_
