#include "folder.hpp"

#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>
#include <sstream>

#include "refuse.hpp"

namespace gpt2 {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::uintmax_t max_file_bytes = 64 << 20;
/// Keeps every size, and the product of any two, within the integers that compute with them.
constexpr std::size_t max_size = 1 << 24;

std::string read_text(const fs::path& file) {
  std::error_code error;
  const std::uintmax_t bytes = fs::file_size(file, error);
  if (error) {
    refuse("{}: {}; a model folder holds config.json, vocab.json, merges.txt and the weights",
           file.string(), error.message());
  }
  if (bytes > max_file_bytes) {
    refuse("{}: has {} bytes, and the limit is {}", file.string(), bytes, max_file_bytes);
  }
  std::string text(bytes, '\0');
  if (!std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text))) {
    refuse("{}: cannot be read", file.string());
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  return text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text;
}

json read_object(const fs::path& file) {
  try {
    json document = json::parse(read_text(file));
    if (!document.is_object()) refuse("{}: is not a JSON object", file.string());
    return document;
  } catch (const json::exception& error) {
    refuse("{}: is not valid JSON: {}", file.string(), error.what());
  }
}

/// config.json, where a key that is absent or null has its default.
class ConfigFile {
 public:
  explicit ConfigFile(const fs::path& file) : name_(file.string()), keys_(read_object(file)) {}

  template <class T>
  [[nodiscard]] T get(const char* key, T fallback) const {
    if (!has(key)) return fallback;
    try {
      return keys_[key].get<T>();
    } catch (const json::exception&) {
      refuse("{}: {} cannot be a JSON {}", name_, key, keys_[key].type_name());
    }
  }

  [[nodiscard]] bool has(const char* key) const {
    return keys_.contains(key) && !keys_[key].is_null();
  }

  [[nodiscard]] std::size_t size(const char* key, std::size_t fallback) const {
    const auto value = get(key, static_cast<double>(fallback));
    if (value < 1 || value > max_size || value != std::floor(value)) {
      refuse("{}: {} is {}; it must be a whole number from 1 to {}", name_, key, value, max_size);
    }
    return static_cast<std::size_t>(value);
  }

  /// Refuses a variant of the architecture that the kernels would compute wrongly.
  template <class T>
  void require(const char* key, const T& supported) const {
    if (const T value = get(key, supported); value != supported) {
      refuse("{}: {} is {}, and only {} is supported", name_, key, value, supported);
    }
  }

 private:
  std::string name_;
  json keys_;
};

}  // namespace

Architecture read_architecture(const fs::path& folder) {
  const fs::path file = folder / "config.json";
  const ConfigFile config(file);
  config.require<std::string>("model_type", "gpt2");
  config.require<std::string>("activation_function", "gelu_new");
  config.require("scale_attn_weights", true);
  config.require("scale_attn_by_inverse_layer_idx", false);

  // The defaults are those of transformers, which may leave such values out of the file.
  Architecture model;
  model.vocabulary = config.size("vocab_size", 50257);
  model.context = config.size("n_positions", 1024);
  model.layers = config.size("n_layer", 12);
  model.heads = config.size("n_head", 12);
  model.width = config.size("n_embd", 768);
  model.inner_width = config.size("n_inner", 4 * model.width);
  model.epsilon = config.get("layer_norm_epsilon", 1e-5F);
  model.tied = config.get("tie_word_embeddings", true);
  if (config.has("eos_token_id")) {
    model.end_of_text = static_cast<Token>(config.get<std::int64_t>("eos_token_id", 0));
  }
  if (model.width % model.heads != 0) {
    refuse("{}: n_embd ({}) is not a multiple of n_head ({})", file.string(), model.width,
           model.heads);
  }
  return model;
}

Vocabulary read_vocabulary(const fs::path& folder, std::size_t size) {
  Vocabulary vocabulary;
  const fs::path tokens_file = folder / "vocab.json";
  const json tokens = read_object(tokens_file);
  for (const auto& [spelling, id] : tokens.items()) {
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() >= size) {
      refuse("{}: the id of \"{}\" is not a whole number below the model's vocab_size, {}",
             tokens_file.string(), spelling, size);
    }
    vocabulary.tokens.emplace(spelling, id.get<Token>());
  }

  const fs::path merges_file = folder / "merges.txt";
  std::istringstream lines(read_text(merges_file));
  std::string line;
  for (std::size_t number = 1; std::getline(lines, line); ++number) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.empty() || line.starts_with("#version")) continue;
    const auto find = [&](const std::string& spelling) {
      const auto found = vocabulary.tokens.find(spelling);
      if (found == vocabulary.tokens.end()) {
        refuse("{}:{}: \"{:.60}\" is not in vocab.json", merges_file.string(), number, spelling);
      }
      return found->second;
    };
    const std::size_t space = line.find(' ');
    if (space == std::string::npos) {
      refuse("{}:{}: expected two tokens and a space between them", merges_file.string(), number);
    }
    const std::string left = line.substr(0, space);
    const std::string right = line.substr(space + 1);
    vocabulary.merges.push_back({find(left), find(right), find(left + right)});
  }
  return vocabulary;
}

}  // namespace gpt2
