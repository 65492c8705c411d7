// Leases, and the weights that they lend to the host.
#include <map>
#include <utility>

#include "c_api/handles.hpp"
#include "hoist/text.hpp"

using namespace hoist;
using namespace hoist::c_api;

namespace {

std::string without_nul(std::string_view name) {
  return name.find('\0') == std::string_view::npos ? std::string(name) : printable(name);
}

/// All that a hoistrt_weight points to.
class LentWeight {
 public:
  LentWeight(const Weight& weight, DLPackDevice where, bool is_resident)
      : name_(without_nul(weight.name)),
        dtype_(weight.dtype),
        flags_(flag_if(is_resident, HOISTRT_WEIGHT_RESIDENT) |
               flag_if(weight.is_patched, HOISTRT_WEIGHT_PATCHED)),
        buffer_{weight.buffer, where, true},
        description_(weight.dtype, {weight.shape.begin(), weight.shape.end()}) {}

  [[nodiscard]] hoistrt_weight to_c() const {
    return {.struct_size = sizeof(hoistrt_weight),
            .flags = flags_,
            .name = name_.c_str(),
            .dtype = c_name_of(dtype_),
            .bytes = buffer_.buffer.bytes(),
            .view = {&buffer_, description_.in(buffer_.buffer, buffer_.where)}};
  }

 private:
  std::string name_;
  DType dtype_;
  std::uint32_t flags_;
  hoistrt_buffer buffer_;
  Description description_;
};

Lease take_lease(const Model& model, std::string_view group, const Stream& stream,
                 std::optional<Seconds> timeout) {
  if (!timeout) return model.lease(group, stream);
  std::optional<Lease> lease = model.try_lease(group, stream, *timeout);
  if (lease) return std::move(*lease);
  throw TimedOut(fmt::format("{}: group \"{}\" was not to be had within {}; it stays on its way",
                             model.device().info().id, printable(group),
                             format_duration(*timeout)));
}

}  // namespace

struct hoistrt_lease {  // NOLINT(readability-identifier-naming): the name is C's
 public:
  hoistrt_lease(Lease lease, DLPackDevice where) : lease_(std::move(lease)), where_(where) {}

  void use_on(const Stream& stream) const { lease_.use_on(stream); }

  [[nodiscard]] hoistrt_weight find(std::string_view name) const {
    const std::lock_guard lock(mutex_);
    return lend(lease_[name]);
  }

  [[nodiscard]] hoistrt_weight at(std::uint32_t index) const {
    const std::lock_guard lock(mutex_);
    if (all_.empty()) all_ = lease_.weights();
    return lend(element_at(all_, index, "weight"));
  }

 private:
  [[nodiscard]] hoistrt_weight lend(const Weight& weight) const {
    return lent_.try_emplace(weight.name, weight, where_, lease_.is_resident())
        .first->second.to_c();
  }

  Lease lease_;  // first, so that it ends after its weights and none seems to outlive it
  DLPackDevice where_;
  mutable std::mutex mutex_;  // guards the rest
  mutable std::vector<Weight> all_;
  mutable std::map<std::string_view, LentWeight> lent_;
};

hoistrt_status hoistrt_lease_create(const hoistrt_model* model, const char* group,
                                    const hoistrt_stream* stream, uint64_t timeout_ns,
                                    const hoistrt_lease_options* options, hoistrt_lease** lease,
                                    hoistrt_message* message) {
  return make(lease, message, [&] {
    refuse_unknown_flags(read_options(options).flags, 0);
    const hoistrt_model& owner = need(model, "model");
    return hoistrt_lease(take_lease(owner.model, need_text(group, "group"),
                                    need(stream, "stream").stream, timeout_of(timeout_ns)),
                         owner.where);
  });
}

void hoistrt_lease_destroy(hoistrt_lease* lease) { delete lease; }

hoistrt_status hoistrt_lease_use_on(const hoistrt_lease* lease, const hoistrt_stream* stream,
                                    hoistrt_message* message) {
  return guard(message, [&] { need(lease, "lease").use_on(need(stream, "stream").stream); });
}

hoistrt_status hoistrt_weight_find(const hoistrt_lease* lease, const char* name,
                                   hoistrt_weight* weight, hoistrt_message* message) {
  return fill(weight, message, [&] { return need(lease, "lease").find(need_text(name, "name")); });
}

hoistrt_status hoistrt_weight_at(const hoistrt_lease* lease, uint32_t index, hoistrt_weight* weight,
                                 hoistrt_message* message) {
  return fill(weight, message, [&] { return need(lease, "lease").at(index); });
}
