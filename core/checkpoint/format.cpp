#include "checkpoint/format.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include "checkpoint/gguf.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"
#include "checkpoint/safetensors.hpp"

namespace hoist::checkpoint {
namespace {

using namespace std::string_view_literals;

/// Skips a byte-order mark, blanks, and the zero bytes that UTF-16 puts between ASCII letters.
std::string_view skip_blanks(std::string_view text) {
  for (const std::string_view mark : {"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}) {
    if (text.starts_with(mark)) text.remove_prefix(mark.size());
  }
  return text.substr(std::min(text.find_first_not_of(" \t\r\n\0"sv), text.size()));
}

bool is_ascii_text(std::string_view start) {
  return std::ranges::all_of(start.substr(0, safetensors_length_bytes),
                             [](char c) { return c >= '\t' && c <= '~'; });
}

/// What a file is, if people are known to mistake it for a checkpoint; otherwise empty.
std::string_view diagnose(std::string_view start) {
  if (start.empty()) return "is empty; download or copy it again";
  for (const std::string_view magic : {"lmgg", "fmgg", "tjgg"}) {
    if (start.starts_with(magic)) {
      return "is in a GGML format that came before GGUF; use the model's GGUF or safetensors files";
    }
  }
  if (start.starts_with("PK\x03\x04")) {
    return "is a zip archive, as PyTorch's pickle checkpoints are; Hoist never runs a pickle, so "
           "use the model's safetensors files";
  }
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    return "is a Python pickle, which Hoist never runs; use the model's safetensors files";
  }
  if (start.size() >= safetensors_length_bytes && start.find_first_not_of('\0') == start.npos) {
    return "begins with nothing but zeros, as an unfinished download does; download it again";
  }
  const std::string_view text = skip_blanks(start);
  if (text.starts_with("version https://git-lfs")) {
    return "is a Git LFS pointer, not the file it stands for; run \"git lfs pull\" in its "
           "repository, or download the file itself";
  }
  if (text.starts_with('<')) {
    return "is a web page (HTML or XML), not a checkpoint; download it again from the link to the "
           "raw file, logged in if the model is gated";
  }
  return {};
}

std::string first_bytes_of(const File& file) {
  std::string bytes(std::min<std::uint64_t>(file.size(), 4096), '\0');
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace

bool holds_tensors(const std::filesystem::path& path) try {
  const std::string start = first_bytes_of(File(path));
  if (start.starts_with(gguf_magic)) return true;
  return start.size() > safetensors_length_bytes && start[safetensors_length_bytes] == '{' &&
         safetensors_header_length(start) <= max_header_bytes;
} catch (const Error&) {
  return false;
}

Format identify(const File& file) {
  const std::string bytes = first_bytes_of(file);
  const std::string_view start = bytes;

  // As the length of a safetensors header, this would be far past the limit.
  if (start.starts_with(gguf_magic)) return Format::gguf;

  // safetensors has no magic number, and the low bytes of its length can spell anyone else's. But
  // no text has the zero high bytes of a length within the limit.
  const bool has_length = start.size() >= safetensors_length_bytes;
  const std::uint64_t length = safetensors_header_length(start);
  const std::string_view header = has_length ? start.substr(safetensors_length_bytes) : "";
  const bool has_object = skip_blanks(header).starts_with('{');
  const bool length_fits = has_length && length > 0 && length <= max_header_bytes;
  if (length_fits && (has_object || header.empty())) return Format::safetensors;

  if (const auto verdict = diagnose(start); !verdict.empty()) refuse(file.path(), "{}", verdict);
  // A length like 2^32 also passes for blanks before a brace, but text never has two zeros in a
  // row.
  const bool is_text = start.find("\0\0"sv) >= safetensors_length_bytes;
  if (is_text && skip_blanks(start).starts_with('{')) return Format::shard_index;
  // With half the signs of safetensors, its reader can best say what is wrong.
  if (!has_length || length_fits || (has_object && !is_ascii_text(start)))
    return Format::safetensors;
  refuse(file.path(),
         "is not a safetensors file, a GGUF file or a shard index: it begins {}, which as the "
         "length of a header is {} bytes (the limit is {})",
         quote(start.substr(0, 32)), length, max_header_bytes);
}

}  // namespace hoist::checkpoint
