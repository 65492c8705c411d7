#include "residency/tiers/departures.hpp"

#include <algorithm>
#include <utility>

#include "residency/tiers/placement.hpp"

namespace hoist::residency {

void Departures::add(const void* owner, std::vector<Buffer> memory, std::vector<Operation> after,
                     std::vector<const void*> readers) {
  if (memory.empty()) return;
  const auto bytes = std::make_shared<std::atomic<std::uint64_t>>(0);
  for (const Buffer& buffer : memory) *bytes += buffer.bytes();
  // Counted down one by one, so that room and departures hardly ever count the same bytes.
  auto free = [bytes, memory = std::move(memory)](const void*) mutable {
    for (Buffer& buffer : memory) {
      const std::uint64_t freed = std::exchange(buffer, {}).bytes();
      *bytes -= freed;
    }
  };
  submit(owner, bytes, std::shared_ptr<const void>(nullptr, std::move(free)), std::move(after));
  batches_.back().readers = std::move(readers);
}

void Departures::add(std::vector<std::shared_ptr<const void>> host_memory) {
  if (host_memory.empty()) return;
  submit(nullptr, nullptr, std::make_shared<const decltype(host_memory)>(std::move(host_memory)),
         {});
}

// What an operation captured is destroyed after its dependencies have ended, even if they failed.
void Departures::submit(const void* owner, Counter bytes, std::shared_ptr<const void> cargo,
                        std::vector<Operation> after) {
  std::erase_if(batches_, [](const Batch& batch) { return Users::has_ended(batch.operation); });
  batches_.push_back({owner, std::move(bytes),
                      scheduler_.submit([cargo = std::move(cargo)] {},
                                        {.priority = UINT8_MAX, .after = std::move(after)})});
}

std::uint64_t Departures::bytes(const void* owner) const noexcept {
  std::uint64_t total = 0;
  for (const Batch& batch : batches_) {
    if (batch.bytes && (owner == nullptr || batch.owner == owner)) total += *batch.bytes;
  }
  return total;
}

std::vector<Operation> Departures::pending() const {
  std::vector<Operation> operations;
  for (const Batch& batch : batches_) {
    if (!Users::has_ended(batch.operation)) operations.push_back(batch.operation);
  }
  return operations;
}

bool Departures::waits_for(const void* stream) const {
  return stream != nullptr && std::ranges::any_of(batches_, [&](const Batch& batch) {
           return std::ranges::count(batch.readers, stream) > 0 &&
                  !Users::has_ended(batch.operation);
         });
}

}  // namespace hoist::residency
