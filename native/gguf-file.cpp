#include "gguf-file.h"

#include <cstdio>
#include <numeric>

#include "ggml-cpp.h"
#include "llama-log.h"
#include "llama.h"
#include "task.h"
#include "values.h"

namespace molace {
namespace {

template <class T>
double at(const void* data, size_t index) {
  return static_cast<double>(static_cast<const T*>(data)[index]);
}

double numberAt(gguf_type type, const void* data, size_t index) {
  switch (type) {
    case GGUF_TYPE_INT8:
      return at<int8_t>(data, index);
    case GGUF_TYPE_UINT16:
      return at<uint16_t>(data, index);
    case GGUF_TYPE_INT16:
      return at<int16_t>(data, index);
    case GGUF_TYPE_UINT32:
      return at<uint32_t>(data, index);
    case GGUF_TYPE_INT32:
      return at<int32_t>(data, index);
    case GGUF_TYPE_UINT64:
      return at<uint64_t>(data, index);
    case GGUF_TYPE_INT64:
      return at<int64_t>(data, index);
    case GGUF_TYPE_FLOAT32:
      return at<float>(data, index);
    case GGUF_TYPE_FLOAT64:
      return at<double>(data, index);
    default:
      return at<uint8_t>(data, index);
  }
}

// Lists of strings, which are vocabularies, are left out: they are large and only llama.cpp needs them.
Napi::Value metadataValue(Napi::Env env, const gguf_context* gguf, int64_t key) {
  const gguf_type type = gguf_get_kv_type(gguf, key);
  if (type == GGUF_TYPE_STRING) return Napi::String::New(env, gguf_get_val_str(gguf, key));
  if (type != GGUF_TYPE_ARRAY) return Napi::Number::New(env, numberAt(type, gguf_get_val_data(gguf, key), 0));
  const gguf_type itemType = gguf_get_arr_type(gguf, key);
  if (itemType == GGUF_TYPE_STRING) return env.Undefined();
  auto numbers = Napi::Float32Array::New(env, gguf_get_arr_n(gguf, key));
  for (size_t i = 0; i < numbers.ElementLength(); i++) {
    numbers[i] = static_cast<float>(numberAt(itemType, gguf_get_arr_data(gguf, key), i));
  }
  return numbers;
}

Napi::Value tensorTable(Napi::Env env, const gguf_context* gguf, size_t dataOffset) {
  std::vector<int64_t> ids(gguf_get_n_tensors(gguf));
  std::iota(ids.begin(), ids.end(), 0);
  return arrayOf(env, ids, [&](int64_t id) {
    const int64_t* shape = gguf_get_tensor_ne(gguf, id);
    std::vector<int64_t> dimensions(shape, shape + GGML_MAX_DIMS);
    while (dimensions.size() > 1 && dimensions.back() == 1) dimensions.pop_back();
    return record(env, {{"name", gguf_get_tensor_name(gguf, id)},
                        {"type", ggml_type_name(gguf_get_tensor_type(gguf, id))},
                        {"shape", arrayOf(env, dimensions)},
                        {"offset", dataOffset + gguf_get_tensor_offset(gguf, id)},
                        {"bytes", gguf_get_tensor_size(gguf, id)}});
  });
}

// How the vocabulary spells the token whose id is under `idKey`, or "" if the file names none.
std::string tokenSpelling(const gguf_context* gguf, const char* idKey) {
  const int64_t id = gguf_find_key(gguf, idKey), tokens = gguf_find_key(gguf, "tokenizer.ggml.tokens");
  if (id < 0 || tokens < 0 || gguf_get_kv_type(gguf, id) != GGUF_TYPE_UINT32 ||
      gguf_get_kv_type(gguf, tokens) != GGUF_TYPE_ARRAY ||
      gguf_get_arr_type(gguf, tokens) != GGUF_TYPE_STRING) {
    return "";
  }
  const size_t token = gguf_get_val_u32(gguf, id);
  return token < gguf_get_arr_n(gguf, tokens) ? gguf_get_arr_str(gguf, tokens, token) : "";
}

Napi::Value readGguf(const Napi::CallbackInfo& call) {
  return runTask(call, [path = text(call[0])]() -> Result {
    const std::shared_ptr<gguf_context> gguf(gguf_init_from_file(path.c_str(), {true, nullptr}), gguf_free);
    if (!gguf) throw failure("its header can't be read");
    return [gguf](Napi::Env env) {
      auto metadata = Napi::Object::New(env);
      for (int64_t key = 0; key < gguf_get_n_kv(gguf.get()); key++) {
        metadata.Set(gguf_get_key(gguf.get(), key), metadataValue(env, gguf.get(), key));
      }
      const auto specialTokens =
          record(env, {{"bos", tokenSpelling(gguf.get(), "tokenizer.ggml.bos_token_id")},
                       {"eos", tokenSpelling(gguf.get(), "tokenizer.ggml.eos_token_id")}});
      return record(env, {{"metadata", metadata},
                          {"specialTokens", specialTokens},
                          {"tensors", tensorTable(env, gguf.get(), gguf_get_data_offset(gguf.get()))}});
    };
  });
}

void setMetadata(gguf_context* gguf, const char* key, Napi::Value value) {
  if (value.IsString()) return gguf_set_val_str(gguf, key, text(value).c_str());
  if (value.IsBoolean()) return gguf_set_val_bool(gguf, key, flag(value));
  if (value.IsNumber()) return gguf_set_val_u32(gguf, key, value.As<Napi::Number>().Uint32Value());
  if (value.IsTypedArray()) {
    const auto array = value.As<Napi::TypedArray>();
    const auto type = array.TypedArrayType() == napi_float32_array ? GGUF_TYPE_FLOAT32 : GGUF_TYPE_INT32;
    return gguf_set_arr_data(gguf, key, type, value.As<Napi::Int32Array>().Data(), array.ByteLength() / 4);
  }
  if (!value.IsArray()) return gguf_set_val_f32(gguf, key, real(object(value)["float"]));
  std::vector<std::string> strings;
  std::vector<const char*> pointers;
  for (const auto item : items(value)) strings.push_back(text(item));
  for (const auto& string : strings) pointers.push_back(string.c_str());
  gguf_set_arr_str(gguf, key, pointers.data(), pointers.size());
}

ggml_type typeNamed(const std::string& name) {
  for (int i = 0; i < GGML_TYPE_COUNT; i++) {
    const auto type = static_cast<ggml_type>(i);
    if (ggml_blck_size(type) > 0 && name == ggml_type_name(type)) return type;
  }
  throw std::invalid_argument("Unknown tensor type " + name);
}

Napi::Value ggufHeader(const Napi::CallbackInfo& call) {
  const gguf_context_ptr gguf(gguf_init_empty());
  for (const auto key : items(object(call[0]).GetPropertyNames())) {
    const Napi::Value value = object(call[0])[key];
    if (!value.IsUndefined()) setMetadata(gguf.get(), text(key).c_str(), value);
  }
  const auto tensors = items(call[1]);
  const ggml_context_ptr memory(ggml_init({(tensors.size() + 1) * ggml_tensor_overhead(), nullptr, true}));
  for (const auto entry : tensors) {
    const std::string name = text(object(entry)["name"]);
    const ggml_type type = typeNamed(text(object(entry)["type"]));
    std::vector<int64_t> shape;
    for (const auto size : items(object(entry)["shape"])) shape.push_back(std::max(0, integer(size)));
    if (shape.empty() || shape.size() > GGML_MAX_DIMS || shape[0] % ggml_blck_size(type) != 0 ||
        name.size() >= GGML_MAX_NAME || gguf_find_tensor(gguf.get(), name.c_str()) >= 0) {
      throw std::invalid_argument("The tensor " + name + " has a name or shape that GGUF can't hold");
    }
    ggml_tensor* tensor = ggml_new_tensor(memory.get(), type, shape.size(), shape.data());
    gguf_add_tensor(gguf.get(), ggml_set_name(tensor, name.c_str()));
  }
  auto header = Napi::Buffer<uint8_t>::New(call.Env(), gguf_get_meta_size(gguf.get()));
  gguf_get_meta_data(gguf.get(), header.Data());
  return record(call.Env(),
                {{"header", header}, {"tensors", tensorTable(call.Env(), gguf.get(), header.Length())}});
}

Napi::Value quantize(const Napi::CallbackInfo& call) {
  auto params = llama_model_quantize_default_params();
  params.ftype = static_cast<llama_ftype>(integer(object(call[2])["fileType"]));
  params.nthread = integer(object(call[2])["threads"]);
  params.max_buf_size = size_t{256} << 20;
  return runTask(
      call, [params, from = text(call[0]), to = text(call[1]), control = Control(call[3])]() -> Result {
        // The line that it logs for each tensor is the only sign of progress, and the only place to cancel.
        const LogListener listener([&](const char* line) {
          int done, total;
          if (std::sscanf(line, "[%d/%d]", &done, &total) == 2 && !control.report((done - 1.0f) / total)) {
            throw std::runtime_error("cancelled");
          }
        });
        if (llama_model_quantize(from.c_str(), to.c_str(), &params) != 0)
          throw failure("Could not quantise the model");
        return nothing;
      });
}

}  // namespace

void exportGguf(Napi::Env env, Napi::Object exports) {
  exports["readGguf"] = Napi::Function::New(env, readGguf);
  exports["ggufHeader"] = Napi::Function::New(env, ggufHeader);
  exports["quantize"] = Napi::Function::New(env, quantize);
}

}  // namespace molace
