// Which dtypes to hold a model in, and to compute it in.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "hoist/cast.hpp"
#include "policy/rules.hpp"
#include "policy/values.hpp"

namespace hoist {
namespace {

using policy::Stated;

class DTypeJudge {
 public:
  DTypeJudge(const policy::Tables& tables, const DeviceProfile& device, const ModelProfile& model)
      : traits_(tables.traits_in({.device = device, .role = model.role})),
        device_(device),
        model_(model) {
    choice_.fp8_compute = computes(DType::f8_e4m3fn);
    choice_.tf32 = traits_.tf32.value;
    choice_.tensor_cores = traits_.tensor_cores.value;
    choice_.tune_convolutions = traits_.tune_convolutions.value;
  }

  DTypeChoice forced(DType dtype) && {
    choice_.weight_dtype = choice_.compute_dtype = dtype;
    choice_.decoder_dtype = choice_.text_encoder_dtype = dtype;
    choice_.fp8_compute = false;
    choice_.tf32 &= dtype != DType::f32;
    say("everything is in {}, which is forced", name_of(dtype));
    return std::move(choice_);
  }

  DTypeChoice choose() && {
    say_what_computes();
    choice_.decoder_dtype = for_role(Role::decoder, "a decoder", traits_.decoder);
    choice_.text_encoder_dtype =
        for_role(Role::text_encoder, "a text encoder", traits_.text_encoder);
    DType weights = model_.role == Role::decoder        ? choice_.decoder_dtype
                    : model_.role == Role::text_encoder ? choice_.text_encoder_dtype
                                                        : for_main_model();
    if (!tolerates(weights)) weights = instead_of(weights);
    choice_.weight_dtype = weights;
    choice_.compute_dtype = computes(weights) ? weights : DType::f32;
    if (model_.requested) consider(*model_.requested);
    if (choice_.compute_dtype != choice_.weight_dtype) {
      say("weights are cast from {} to {} to compute", name_of(choice_.weight_dtype),
          name_of(choice_.compute_dtype));
    }
    if (model_.role == Role::decoder) choice_.decoder_dtype = choice_.weight_dtype;
    if (model_.role == Role::text_encoder) choice_.text_encoder_dtype = choice_.weight_dtype;
    return std::move(choice_);
  }

 private:
  template <class... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    choice_.reasons.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  [[nodiscard]] bool computes(DType dtype) const {
    return policy::computes_in(dtype, traits_, device_).value;
  }

  [[nodiscard]] bool tolerates(DType dtype) const {
    return model_.tolerates.empty() || std::ranges::count(model_.tolerates, dtype) > 0;
  }

  /// Neighbours that have one reason share a sentence.
  void say_what_computes() {
    const std::array<std::pair<std::string_view, Stated<bool>>, 3> claims{
        {{"f16", policy::computes_in(DType::f16, traits_, device_)},
         {"bf16", policy::computes_in(DType::bf16, traits_, device_)},
         {"fp8", policy::computes_in(DType::f8_e4m3fn, traits_, device_)}}};
    std::vector<std::string_view> with;
    std::vector<std::string_view> without;
    for (std::size_t i = 0; i < claims.size(); ++i) {
      const auto& [name, works] = claims[i];
      (works.value ? with : without).push_back(name);
      if (i + 1 < claims.size() && claims[i + 1].second.rule == works.rule) continue;
      const std::string_view joint = with.empty() || without.empty() ? "" : " but not ";
      say("the device {}{}{}{}: {}", with.empty() ? "does not compute in " : "computes in ",
          fmt::join(with, " and "), joint, fmt::join(without, " or "), works.why());
      with.clear();
      without.clear();
    }
    if (traits_.tf32.value) say("the device has TF32: {}", traits_.tf32.why());
  }

  /// The first that computes, or else the last.
  DType for_role(Role role, std::string_view noun, const Stated<std::vector<DType>>& order) {
    const auto found = std::ranges::find_if(order.value, [&](DType d) { return computes(d); });
    const DType dtype = found == order.value.end() ? order.value.back() : *found;
    if (model_.role == role || model_.role == Role::main) {
      say("{} is held in {}: {}", noun, name_of(dtype), order.why());
    }
    return dtype;
  }

  /// f32 is the last resort, since every device computes in it.
  [[nodiscard]] DType preferred(bool must_be_tolerated) const {
    for (const DType dtype : traits_.preference.value) {
      if (computes(dtype) && (!must_be_tolerated || tolerates(dtype))) return dtype;
    }
    return DType::f32;
  }

  DType for_main_model() {
    const auto& [usual, rule] = traits_.weights;
    const auto& [narrow, narrow_rule] = traits_.tight_weights;
    // A rule that states `weights` alone overrules earlier ones for tight memory too.
    if (narrow && !std::less{}(narrow_rule, rule) && is_tight()) {
      say("weights are held in {} to save memory: {}", name_of(*narrow),
          traits_.tight_weights.why());
      return *narrow;
    }
    const DType dtype = usual.value_or(preferred(false));
    say("weights are held in {}: {}", name_of(dtype),
        usual ? traits_.weights.why() : "it is the most preferred of those that compute");
    return dtype;
  }

  bool is_tight() {
    const double wide = 4 * static_cast<double>(model_.parameters);
    const double room = traits_.tight_share.value * static_cast<double>(device_.free_bytes) -
                        static_cast<double>(traits_.tight_margin.value);
    say("memory is {}: {} parameters in f32 {} {} of the free {}, less {}",
        wide > room ? "tight" : "ample", model_.parameters, wide > room ? "exceed" : "fit",
        traits_.tight_share.value, format_size(device_.free_bytes),
        format_size(traits_.tight_margin.value));
    return wide > room;
  }

  DType instead_of(DType refused) {
    const DType dtype = preferred(true);
    say("the model does not tolerate {}, so it is in {}, {}", name_of(refused), name_of(dtype),
        tolerates(dtype) ? "the most preferred of those that it does and that compute"
                         : "since nothing that it tolerates computes");
    return dtype;
  }

  void consider(DType requested) {
    const std::string objection = objection_to(requested);
    if (!objection.empty()) {
      return say("the requested {} gives way to {}: {}", name_of(requested),
                 name_of(choice_.weight_dtype), objection);
    }
    say("weights are held in {}, as requested", name_of(requested));
    choice_.weight_dtype = requested;
    if (bits_of(requested) > 8 && computes(requested)) choice_.compute_dtype = requested;
  }

  [[nodiscard]] std::string objection_to(DType requested) const {
    if (bits_of(requested) > bits_of(choice_.weight_dtype)) return "it is wider";
    if (!is_castable(requested)) return "weights cannot be cast to it";
    if (bits_of(requested) > 8) return tolerates(requested) ? "" : "the model does not tolerate it";
    return traits_.casts_fp8.value ? "" : std::string(traits_.casts_fp8.why());
  }

  policy::Traits traits_;
  const DeviceProfile& device_;
  const ModelProfile& model_;
  DTypeChoice choice_;
};

}  // namespace

DTypeChoice Policy::dtypes(const DeviceProfile& device, const ModelProfile& model) const {
  std::ranges::for_each(model.tolerates, policy::require_wide);
  DTypeJudge judge(*tables_, device, model);
  const std::optional<DType> forced = tables_->forced;
  return forced ? std::move(judge).forced(*forced) : std::move(judge).choose();
}

}  // namespace hoist
