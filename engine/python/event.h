#ifndef PRIORSTREAM_PYTHON_EVENT_H_
#define PRIORSTREAM_PYTHON_EVENT_H_

#include <string>

#include "priorstream/v1/service.pb.h"
#include "python/objects.h"

// Reads one row from Python's plainest values. Whatever is another type, or might be refused,
// makes these return false and set no exception: the client's own code then reads or refuses it.
namespace priorstream::python {

// The arguments of `observe`, with None for those not given. `time` is in microseconds.
struct Event {
  PyObject* x;
  PyObject* y;
  PyObject* weight;
  PyObject* offset;
  PyObject* item;
  PyObject* time;
};

// Once, before the others.
void FindNumpyTypes();

bool ReadName(PyObject* name, std::string& text);
bool ReadId(PyObject* id, std::string& text);
// Into empty `rows`.
bool ReadEvent(const Event& event, v1::Rows& rows);

}  // namespace priorstream::python

#endif  // PRIORSTREAM_PYTHON_EVENT_H_
