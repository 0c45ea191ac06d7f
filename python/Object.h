// Python's objects, through the stable interface of Python 3.11, so that one module serves every
// later version. nanobind can do that only with a shared C++ library, which a portable wheel lacks.
#pragma once

#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include <array>
#include <concepts>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace lathe::python {

class WithGil {
public:
  WithGil() = default;
  WithGil(const WithGil &) = delete;
  ~WithGil() { PyGILState_Release(state); }

private:
  PyGILState_STATE state = PyGILState_Ensure();
};

class WithoutGil {
public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil &) = delete;
  ~WithoutGil() { PyEval_RestoreThread(thread); }

private:
  PyThreadState *thread = PyEval_SaveThread();
};

/// Takes the exception that Python has raised. It may be destroyed without the GIL.
class Raised : public std::exception {
public:
  Raised() {
    auto &[kind, value, traceback] = *parts;
    PyErr_Fetch(&kind, &value, &traceback);
  }
  void raiseAgain() const {
    auto [kind, value, traceback] = *parts;
    PyErr_Restore(Py_XNewRef(kind), Py_XNewRef(value), Py_XNewRef(traceback));
  }

private:
  using Parts = std::array<PyObject *, 3>;
  static void drop(Parts *parts) {
    WithGil gil;
    for (PyObject *part : *parts)
      Py_XDECREF(part);
    delete parts;
  }
  std::shared_ptr<Parts> parts{new Parts(), drop};
};

/// A counted reference, for use under the GIL. What fails in Python throws `Raised`.
class Object {
public:
  static Object borrowed(PyObject *object) { return taken(Py_XNewRef(object)); }
  /// From the result of a call that gives a new reference, or fails.
  static Object taken(PyObject *result) {
    if (!result)
      throw Raised();
    return {result, {}};
  }
  static Object imported(const char *module) { return taken(PyImport_ImportModule(module)); }
  static Object tuple(const auto &...items) {
    return taken(PyTuple_Pack(sizeof...(items), Object(items).object...));
  }

  Object() : object(Py_NewRef(Py_None)) {}
  Object(const Object &other) : object(Py_NewRef(other.object)) {}
  Object(std::integral auto number) : Object(taken(PyLong_FromLongLong(number))) {}
  /// A model's names need not be UTF-8.
  Object(std::string_view text)
      : Object(taken(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"))) {}
  Object(const std::string &text) : Object(std::string_view(text)) {}
  /// A tuple.
  template <typename Item>
  Object(const std::vector<Item> &items) : Object(taken(PyTuple_New(std::ssize(items)))) {
    for (Py_ssize_t place = 0; const Item &item : items)
      PyTuple_SetItem(object, place++, Py_NewRef(Object(item).object));
  }
  Object &operator=(Object other) {
    std::swap(object, other.object);
    return *this;
  }
  ~Object() { Py_DECREF(object); }

  PyObject *get() const { return object; }
  bool isNone() const { return object == Py_None; }
  bool isText() const { return PyUnicode_Check(object); }

  Object attr(const char *name) const { return taken(PyObject_GetAttrString(object, name)); }
  void setAttr(const char *name, const Object &value) const {
    checked(PyObject_SetAttrString(object, name, value.object));
  }
  Object operator()(const auto &...arguments) const {
    return taken(PyObject_CallObject(object, tuple(arguments...).object));
  }
  Object operator[](Py_ssize_t place) const { return taken(PySequence_GetItem(object, place)); }

  /// What iterating over it gives.
  std::vector<Object> items() const {
    Object all = taken(PySequence_Tuple(object));
    std::vector<Object> items;
    for (Py_ssize_t place = 0; place < PyTuple_Size(all.object); ++place)
      items.push_back(all[place]);
    return items;
  }

  bool isTrue() const { return checked(PyObject_IsTrue(object)); }
  int64_t toInteger() const { return checked(PyLong_AsLongLong(object)); }
  double toFloat() const { return PyFloat_AsDouble(taken(PyNumber_Float(object)).object); }
  /// Of a `bytes`, and valid for as long as that.
  std::string_view bytes() const {
    Py_ssize_t size = checked(PyBytes_Size(object));
    return {PyBytes_AsString(object), static_cast<size_t>(size)};
  }

private:
  Object(PyObject *object, std::nullptr_t) : object(object) {}

  template <typename Number> static Number checked(Number result) {
    if (result == -1 && PyErr_Occurred())
      throw Raised();
    return result;
  }

  PyObject *object;
};

} // namespace lathe::python
