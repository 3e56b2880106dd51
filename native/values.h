// Moves values between JavaScript and C++.
#pragma once

#include <napi.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <typeindex>
#include <vector>

#include "lifetime.h"

namespace molace {

inline int32_t integer(Napi::Value value) { return value.As<Napi::Number>().Int32Value(); }
inline float real(Napi::Value value) { return value.As<Napi::Number>().FloatValue(); }
inline bool flag(Napi::Value value) { return value.ToBoolean(); }
inline std::string text(Napi::Value value) { return value.As<Napi::String>(); }
inline Napi::Object object(Napi::Value value) { return value.As<Napi::Object>(); }

// The items of an array; none for `undefined`.
inline std::vector<Napi::Value> items(Napi::Value value) {
  std::vector<Napi::Value> result;
  if (value.IsUndefined()) return result;
  const auto array = value.As<Napi::Array>();
  for (uint32_t i = 0; i < array.Length(); i++) result.push_back(array.Get(i));
  return result;
}

// The memory of a Float32Array, which must hold exactly `length` numbers.
inline float* floats(Napi::Value value, size_t length) {
  auto array = value.As<Napi::Float32Array>();
  if (array.TypedArrayType() != napi_float32_array || array.ElementLength() != length) {
    throw std::invalid_argument("Expected a Float32Array of length " + std::to_string(length));
  }
  return array.Data();
}

struct Field {
  template <class T>
  Field(const char* name, T value)
      : name(name), convert([value](Napi::Env env) { return Napi::Value::From(env, value); }) {}

  const char* name;
  std::function<Napi::Value(Napi::Env)> convert;
};

inline Napi::Object record(Napi::Env env, std::initializer_list<Field> fields) {
  auto result = Napi::Object::New(env);
  for (const Field& field : fields) result.Set(field.name, field.convert(env));
  return result;
}

template <class Items, class Convert>
Napi::Array arrayOf(Napi::Env env, const Items& source, Convert convert) {
  auto result = Napi::Array::New(env);
  uint32_t index = 0;
  for (const auto& item : source) result.Set(index++, convert(item));
  return result;
}

template <class Items>
Napi::Array arrayOf(Napi::Env env, const Items& source) {
  return arrayOf(env, source, [env](const auto& item) { return Napi::Value::From(env, item); });
}

// JavaScript's share in a native object. A call in flight holds its own, so releasing is always safe.
struct Handle : Holder {
  Handle(Napi::Env env, std::shared_ptr<void> target, std::type_index type)
      : Holder(env), target(std::move(target)), type(type) {}
  void letGo() override { target.reset(); }

  std::shared_ptr<void> target;
  std::type_index type;
};

template <class T>
Napi::Value wrap(Napi::Env env, std::shared_ptr<T> target) {
  return Napi::External<Handle>::New(env, new Handle(env, std::move(target), typeid(T)),
                                     [](Napi::Env, Handle* handle) { delete handle; });
}

template <class T>
std::shared_ptr<T> unwrap(Napi::Value value) {
  const Handle* handle = value.As<Napi::External<Handle>>().Data();
  if (handle->type != typeid(T)) throw std::invalid_argument("Wrong kind of handle");
  if (!handle->target) throw std::logic_error("The model has been disposed");
  return std::static_pointer_cast<T>(handle->target);
}

}  // namespace molace
