#include "hoist/output.hpp"

#include <span>
#include <system_error>

#include "base/draft_file.hpp"

namespace hoist {
namespace {

std::filesystem::path behind_links(const std::filesystem::path& file) {
  std::error_code error;
  if (!std::filesystem::is_symlink(file, error)) return file;
  const std::filesystem::path target = std::filesystem::canonical(file, error);
  return error ? file : target;
}

}  // namespace

void require_writable(const std::filesystem::path& file) {
  const DraftFile never_committed(behind_links(file), 1);
}

void write_whole_file(const std::filesystem::path& file, std::string_view text) {
  DraftFile draft(behind_links(file), text.size());
  draft.write(0, std::as_bytes(std::span(text)));
  draft.commit();
}

}  // namespace hoist
