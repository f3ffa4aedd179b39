// The functions of priorstream._native, which _native.pyi describes.

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "api/reuse.h"
#include "capi/serialised.h"
#include "priorstream/engine.h"
#include "python/columns.h"
#include "python/event.h"
#include "python/load.h"
#include "python/objects.h"

namespace priorstream::python {
namespace {

using Arguments = std::span<PyObject* const>;

// How many forks lie between this process and the one that loaded the module.
int generation = 0;
// That of the process in which RocksDB started its threads.
std::optional<int> storing_generation;

struct Exchange {
  v1::Request request;
  v1::Reply reply;
};

// What a capsule holds. The GIL guards `spare`.
struct Handle {
  std::unique_ptr<Engine> engine;
  int opened_in = generation;
  // The messages of the last single row, for their memory.
  std::unique_ptr<Exchange> spare = nullptr;
};

// Raises the client's exception for it.
void Require(const absl::Status& status) {
  if (status.ok()) return;
  const Reference errors = Own(PyImport_ImportModule("priorstream._errors"));
  const Reference message = NewText(std::string(status.message()));
  const Reference error =
      Own(PyObject_CallMethod(errors.get(), "error_for", "iO", status.raw_code(), message.get()));
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error.get())), error.get());
  throw Raised();
}

Handle& HandleIn(PyObject* capsule) {
  auto* handle = static_cast<Handle*>(PyCapsule_GetPointer(capsule, "priorstream.Engine"));
  if (handle == nullptr) throw Raised();
  return *handle;
}

Handle& Usable(PyObject* capsule) {
  Handle& handle = HandleIn(capsule);
  if (handle.opened_in == generation) return handle;
  Require(absl::FailedPreconditionError(
      "this Engine belongs to the process that this one was forked from; open one after the fork, "
      "or share models between processes through a server"));
  return handle;
}

// A forked child has none of the engine's threads, and must leave its files alone.
void Destroy(PyObject* capsule) {
  Handle* handle = &HandleIn(capsule);
  if (handle->opened_in == generation) delete handle;
}

// In a forked child, RocksDB's static destructors would wait for ever for threads that it lacks.
// This runs after Python has ended, and just before them.
void LeaveIfForked(int status, void* /*unused*/) {
  if (storing_generation == generation) return;
  std::fflush(nullptr);
  _exit(status);
}

Reference None() { return Reference(Py_NewRef(Py_None)); }

Reference Open(Arguments arguments) {
  const auto integer = [&](std::size_t i) {
    const long long value = PyLong_AsLongLong(arguments[i]);
    if (PyErr_Occurred() != nullptr) throw Raised();
    return value;
  };
  const EngineOptions options{.data_dir = std::string(BytesOf(arguments[0])),
                              .create_if_missing = integer(1) != 0,
                              .sync = integer(2) != 0,
                              .memory_budget = static_cast<std::size_t>(integer(3)),
                              .threads = static_cast<int>(integer(4)),
                              .max_models = static_cast<int>(integer(5))};
  if (!options.data_dir.empty()) {
    if (storing_generation.value_or(generation) != generation) {
      Require(absl::FailedPreconditionError(
          "this process was forked from one that had used a data_dir, and so cannot use one; "
          "start it with multiprocessing's \"spawn\" method"));
    }
    storing_generation = generation;
  }
  absl::StatusOr<std::unique_ptr<Engine>> engine;
  WithoutGil([&] { engine = Engine::Open(options); });
  if (!options.data_dir.empty()) on_exit(LeaveIfForked, nullptr);
  Require(engine.status());
  return Own(PyCapsule_New(new Handle{*std::move(engine)}, "priorstream.Engine", Destroy));
}

Reference Close(Arguments arguments) {
  Handle& handle = HandleIn(arguments[0]);
  absl::Status status;
  if (handle.opened_in == generation) WithoutGil([&] { status = handle.engine->Close(); });
  Require(status);
  return None();
}

Reference Call(Arguments arguments) {
  Engine& engine = *Usable(arguments[0]).engine;
  const Reference held = Own(PySequence_Tuple(arguments[1]));
  std::vector<std::string_view> requests;
  ForEach(held.get(), [&](PyObject* request) { requests.push_back(BytesOf(request)); });
  std::vector<std::string> replies;
  WithoutGil([&] {
    capi::CallSerialised(engine, requests, [&](const v1::Reply& reply) {
      replies.push_back(reply.SerializeAsString());
    });
  });
  Reference list = Own(PyList_New(0));
  for (const std::string& reply : replies) Append(list, NewBytes(reply));
  return list;
}

template <class Verb>
bool ReadVerb(Arguments arguments, Verb& verb) {
  const Event event{arguments[3], arguments[4], arguments[5],
                    arguments[6], arguments[7], arguments[8]};
  const bool anyone = std::is_same_v<Verb, v1::PredictRequest> && arguments[2] == Py_None;
  return ReadName(arguments[1], *verb.mutable_model()) &&
         (anyone || ReadId(arguments[2], *verb.mutable_task())) &&
         ReadEvent(event, *verb.mutable_rows());
}

// An instance of `kind`, with the mean and the serialised result: see `_Unread` in _engine.py.
template <class Result>
Reference Unread(PyObject* kind, const Result& result) {
  static PyObject* const kAttribute = Own(PyUnicode_InternFromString("_reply")).release();
  const Reference mean = Own(PyFloat_FromDouble(result.predictions().mean().at(0)));
  const auto size = static_cast<Py_ssize_t>(result.ByteSizeLong());
  const Reference bytes = Own(PyBytes_FromStringAndSize(nullptr, size));
  result.SerializeWithCachedSizesToArray(
      reinterpret_cast<std::uint8_t*>(PyBytes_AsString(bytes.get())));
  const Reference reply = Own(PyTuple_Pack(2, mean.get(), bytes.get()));
  Reference unread = Own(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(kind), 0));
  if (PyObject_GenericSetAttr(unread.get(), kAttribute, reply.get()) != 0) throw Raised();
  return unread;
}

template <bool kLearn>
Reference CallWithRow(Arguments arguments) {
  Handle& handle = Usable(arguments[0]);
  PyObject* const kind = arguments[9];
  if (PyType_Check(kind) == 0) Raise(PyExc_TypeError, "the result's kind is not a class");
  std::unique_ptr<Exchange> exchange =
      handle.spare ? std::move(handle.spare) : std::make_unique<Exchange>();
  v1::Request& request = exchange->request;
  v1::Reply& reply = exchange->reply;
  if (!kLearn) request.Clear();
  if (!(kLearn ? ReadVerb(arguments, ResetToObserve(request))
               : ReadVerb(arguments, *request.mutable_predict()))) {
    return None();
  }
  WithoutGil([&] { handle.engine->CallMany({&request, 1}, {&reply, 1}); });
  if (reply.code() != 0) Require(StatusOf(reply));
  Reference result = kLearn ? Unread(kind, reply.observe()) : Unread(kind, reply.predict());
  handle.spare = std::move(exchange);
  return result;
}

Reference Outcome(const Load& load) {
  const Reference filled = Own(PyList_New(0));
  for (const bool is_filled : load.filled()) Append(filled, Own(PyBool_FromLong(is_filled)));
  const Reference refusals = Own(PyList_New(0));
  for (const auto& [run, status] : load.refusals()) {
    const Reference message = NewText(std::string(status.message()));
    Append(refusals, Own(Py_BuildValue("niO", static_cast<Py_ssize_t>(run), status.raw_code(),
                                       message.get())));
  }
  const Reference unknown = Own(PyList_New(0));
  for (const std::string& name : load.unknown_features()) Append(unknown, NewText(name));
  return Own(PyTuple_Pack(3, filled.get(), refusals.get(), unknown.get()));
}

Reference ObserveMany(Arguments arguments) {
  // Taking the GIL back may wait for another thread's turn of 5 ms.
  constexpr std::chrono::milliseconds kBetweenSignals(50);
  Engine& engine = *Usable(arguments[0]).engine;
  v1::ObserveRequest common;
  if (!common.ParseFromString(std::string(BytesOf(arguments[1])))) {
    Raise(PyExc_ValueError, "the common fields are not a message");
  }
  const Columns columns(arguments[2], arguments[3], arguments[4]);
  std::deque<Buffer> buffers;
  Load::Outputs outputs;
  ForEach(arguments[5], [&](PyObject* array) {
    const Buffer& buffer = buffers.emplace_back(array, PyBUF_WRITABLE);
    outputs.at(buffers.size() - 1) = {static_cast<double*>(buffer->buf),
                                      buffer->len / sizeof(double)};
  });
  Load load(engine, common, columns, outputs);
  while (!load.done()) {
    WithoutGil([&] { load.Continue(kBetweenSignals); });
    Own(PyObject_CallFunction(arguments[6], "n", static_cast<Py_ssize_t>(load.answered())));
    if (PyErr_CheckSignals() != 0) throw Raised();
  }
  return Outcome(load);
}

template <Reference (*kFunction)(Arguments), Py_ssize_t kCount>
PyObject* Guarded(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) try {
  if (count != kCount) Raise(PyExc_TypeError, "the number of arguments is wrong");
  try {
    return kFunction({arguments, kCount}).release();
  } catch (const Raised&) {
    throw;
  } catch (const std::exception& thrown) {
    Require(capi::StatusOfThrown(thrown));
    return nullptr;
  }
} catch (const Raised&) {
  return nullptr;
} catch (const std::exception&) {
  return PyErr_NoMemory();
}

template <Reference (*kFunction)(Arguments), Py_ssize_t kCount>
PyMethodDef Method(const char* name) {
  const auto erased = reinterpret_cast<void (*)()>(Guarded<kFunction, kCount>);
  return {name, reinterpret_cast<PyCFunction>(erased), METH_FASTCALL, nullptr};
}

PyObject* CreateModule() try {
  static PyMethodDef methods[] = {Method<Open, 6>("open"),
                                  Method<Close, 1>("close"),
                                  Method<Call, 2>("call"),
                                  Method<CallWithRow<true>, 10>("observe"),
                                  Method<CallWithRow<false>, 10>("predict"),
                                  Method<ObserveMany, 7>("observe_many"),
                                  {}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT,
                                   "priorstream._native",
                                   nullptr,
                                   -1,
                                   methods,
                                   nullptr,
                                   nullptr,
                                   nullptr,
                                   nullptr};
  FindNumpyTypes();
  pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return PyModule_Create(&definition);
} catch (const Raised&) {
  return nullptr;
}

}  // namespace
}  // namespace priorstream::python

PyMODINIT_FUNC PyInit__native() { return priorstream::python::CreateModule(); }
