#include "table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "hoist/text.hpp"

namespace hoist::cli {
namespace {

/// A longer cell pushes its own row out of line, rather than widen all the others.
constexpr std::size_t widest_column = 100;

/// fmt knows how wide characters are on a terminal, but shows it only in how much it pads.
std::size_t columns_of(const std::string& text) {
  const std::size_t padding = fmt::formatted_size("{:{}}", text, text.size()) - text.size();
  return text.size() - padding;
}

}  // namespace

Table& Table::add(std::vector<std::string> cells) {
  cells.resize(widths_.size());
  for (std::size_t i = 0; i < cells.size(); ++i) {
    cells[i] = printable(cells[i]);
    widths_[i] = std::max(widths_[i], std::min(columns_of(cells[i]), widest_column));
  }
  rows_.push_back(std::move(cells));
  return *this;
}

std::string Table::text() const {
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += alignment_[i] == '>' ? fmt::format("{:>{}}  ", row[i], widths_[i])
                                   : fmt::format("{:<{}}  ", row[i], widths_[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string wrap(std::string line, std::string_view text) {
  constexpr std::size_t columns = 80;
  const std::size_t indent = line.size();
  std::string lines;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (line.size() > indent && line.size() + 1 + word.size() > columns) {
      lines += line + '\n';
      line.assign(indent, ' ');
    }
    if (line.size() > indent) line += ' ';
    line += word;
  }
  return lines + line + '\n';
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace hoist::cli
