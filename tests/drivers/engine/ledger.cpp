#include "engine/ledger.hpp"

#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "engine/settings.hpp"

namespace hoist::drivers {
namespace {

struct Call {
  std::uint64_t count = 0;
  std::map<std::uint64_t, int> faults;  // by the number of the call; 0 stands for all
};

struct Ledger {
  std::mutex mutex;  // guards all below; no other lock is taken under it
  std::map<std::string, Call, std::less<>> calls;
  std::map<std::string, std::multiset<const void*>, std::less<>> objects;
  std::string violations;
};

Ledger& ledger() {
  static auto& made = *new Ledger;  // drivers are called while the process exits
  return made;
}

bool look_up(std::string_view call, std::string_view kind, const void* object, bool erase) {
  {
    const std::lock_guard lock(ledger().mutex);
    auto& objects = ledger().objects[std::string(kind)];
    if (const auto found = objects.find(object); found != objects.end()) {
      if (erase) objects.erase(found);
      return true;
    }
  }
  violation(call, "the handle is not a live " + std::string(kind));
  return false;
}

}  // namespace

int enter(std::string_view call) {
  read_environment();
  const std::lock_guard lock(ledger().mutex);
  Call& record = ledger().calls[std::string(call)];
  for (const std::uint64_t nth : {++record.count, std::uint64_t{0}}) {
    if (const auto fault = record.faults.find(nth); fault != record.faults.end()) {
      return fault->second;
    }
  }
  return 0;
}

void violation(std::string_view call, std::string_view what) {
  const std::lock_guard lock(ledger().mutex);
  ledger().violations.append(call).append(": ").append(what).append("\n");
}

void adopt(std::string_view kind, const void* object) {
  const std::lock_guard lock(ledger().mutex);
  ledger().objects[std::string(kind)].insert(object);
}

bool retire(std::string_view call, std::string_view kind, const void* object) {
  return look_up(call, kind, object, true);
}

bool alive(std::string_view call, std::string_view kind, const void* object) {
  return look_up(call, kind, object, false);
}

void fail_call(const std::string& call, std::uint64_t nth, int code) {
  const std::lock_guard lock(ledger().mutex);
  Call& record = ledger().calls[call];
  record.faults[nth == 0 ? 0 : record.count + nth] = code;
}

void reset_calls() {
  const std::lock_guard lock(ledger().mutex);
  ledger().calls.clear();
}

std::string take_violations() {
  const std::lock_guard lock(ledger().mutex);
  return std::exchange(ledger().violations, {});
}

std::string live_objects() {
  const std::lock_guard lock(ledger().mutex);
  std::string lines;
  for (const auto& [kind, objects] : ledger().objects) {
    if (!objects.empty()) lines += kind + ": " + std::to_string(objects.size()) + "\n";
  }
  return lines;
}

std::uint64_t count(std::string_view call_or_kind) {
  const std::lock_guard lock(ledger().mutex);
  if (const auto call = ledger().calls.find(call_or_kind); call != ledger().calls.end()) {
    return call->second.count;
  }
  const auto kind = ledger().objects.find(call_or_kind);
  return kind == ledger().objects.end() ? 0 : kind->second.size();
}

}  // namespace hoist::drivers
