#include "answer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

#include "hoist/config.hpp"
#include "hoist/error.hpp"
#include "hoist/runtime.hpp"
#include "hoist/text.hpp"

namespace hoist::cli {
namespace {

/// Words, with what they mean.
using Offers = std::map<std::string, std::string>;

bool needs_no_quotes(std::string_view word) {
  return std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_.:=").find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

/// `lead` is the "--flag=" that stands before `typed`, if one does.
std::string answer_with(const Offers& offers, std::string_view typed,
                        const std::string& lead = "") {
  std::string lines = "words\n";
  for (const auto& [word, meaning] : offers) {
    if (!word.starts_with(typed) || !needs_no_quotes(word)) continue;
    lines += fmt::format("{}{}{}{}\n", lead, word, meaning.empty() ? "" : "\t", printable(meaning));
  }
  return lines;
}

void offer_devices(Offers& offers) try {
  const Runtime runtime;
  for (const Device& device : runtime.devices()) offers[device.info().id] = device.info().name;
} catch (const Error&) {
  offers["cpu"] = "";  // running the command will tell what is wrong
}

/// One part of a key at a time. A part in capitals is the user's, and stands for whatever was
/// typed.
void offer_key(const ConfigKey& key, std::string_view typed, Offers& offers) {
  std::string_view rest = key.name;
  std::string word;
  for (;;) {
    const std::string_view part = rest.substr(0, rest.find('.'));
    const bool is_last = part.size() == rest.size();
    const bool is_free = std::isupper(static_cast<unsigned char>(part.front())) != 0;
    const std::size_t dot = typed.find('.');
    if (dot == std::string_view::npos) {
      if (!is_free) offers[word.append(part) + (is_last ? '=' : '.')] = is_last ? key.values : "";
      return;
    }
    if (is_last || (!is_free && part != typed.substr(0, dot))) return;
    word += typed.substr(0, dot + 1);
    typed.remove_prefix(dot + 1);
    rest.remove_prefix(part.size() + 1);
  }
}

std::string complete_value(const Flag& flag, std::string_view typed, const std::string& lead = "") {
  if (flag.offer == Offer::files) return "files\n";
  Offers offers;
  for (const std::string& choice : flag.choices) offers[choice] = "";
  if (flag.offer == Offer::devices) offer_devices(offers);
  if (flag.offer == Offer::settings) {
    for (const ConfigKey& key : Config::keys()) offer_key(key, typed, offers);
  }
  return answer_with(offers, typed, lead);
}

std::string complete_flags(const Command& command, std::span<const std::string> before,
                           const std::string& typed) {
  const auto option_of = [&](std::string_view word) -> const Flag* {
    const auto flag = std::ranges::find(command.flags, word.substr(0, word.find('=')), &Flag::name);
    return flag != command.flags.end() && !flag->is_argument() ? &*flag : nullptr;
  };
  std::vector<const Flag*> given;
  std::size_t arguments = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const Flag* flag = option_of(before[i]);
    if (!before[i].starts_with('-')) ++arguments;
    if (flag == nullptr) continue;
    given.push_back(flag);
    const bool value_follows = !flag->is_switch() && before[i] == flag->name;
    if (value_follows && ++i == before.size()) return complete_value(*flag, typed);
  }
  if (const Flag* flag = option_of(typed); flag != nullptr && typed != flag->name) {
    return complete_value(*flag, typed.substr(flag->name.size() + 1), flag->name + '=');
  }

  Offers offers{{"--help", "Show the flags, with examples"}};
  for (const Flag& flag : command.flags) {
    if (flag.is_argument()) {
      if (!typed.starts_with('-') && arguments-- == 0) return complete_value(flag, typed);
    } else if (flag.repeatable || std::ranges::count(given, &flag) == 0) {
      offers[flag.name] = flag.help;
    }
  }
  return answer_with(offers, typed);
}

}  // namespace

std::string complete(std::span<const Command> commands, std::span<const std::string> words) {
  const std::string typed = words.empty() ? "" : words.back();
  std::string name;
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    name += words[i];
    const auto command = std::ranges::find(commands, name, &Command::name);
    if (command != commands.end()) {
      return complete_flags(*command, words.subspan(i + 1, words.size() - i - 2), typed);
    }
    name += ' ';
  }
  Offers offers;
  if (typed.starts_with('-')) offers["--help"] = "List the commands";
  if (typed.starts_with('-') && name.empty()) offers["--version"] = "Print the version";
  for (const Command& command : commands) {
    if (!command.name.starts_with(name)) continue;
    const std::string rest = command.name.substr(name.size());
    const std::size_t space = rest.find(' ');
    std::string& meaning = offers[rest.substr(0, space)];
    if (space == std::string::npos) {
      meaning = command.summary;
    } else {
      meaning += (meaning.empty() ? "" : ", ") + rest.substr(space + 1);
    }
  }
  return answer_with(offers, typed);
}

}  // namespace hoist::cli
