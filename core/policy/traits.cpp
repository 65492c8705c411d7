// What a rule may state.
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "policy/values.hpp"
#include "policy/vocabulary.hpp"

namespace hoist::policy {
namespace {

template <auto Member, auto Read>
void add_statement(Rule& rule, const config::Entry& entry, const Tables&) {
  rule.statements.emplace_back(
      [value = Read(entry)](Traits& traits, const Rule& by) { traits.*Member = {value, &by}; });
}

template <auto Member, auto Parse>
constexpr auto states = add_statement<Member, one<Parse>>;
template <auto Member, auto Parse>
constexpr auto lists = add_statement<Member, several<Parse>>;

void add_attention(Rule& rule, const config::Entry& entry, const Tables&) {
  rule.statements.emplace_back(
      [kernel = parse_word(entry.key.back()), works = one<parse_flag>(entry)](
          Traits& traits, const Rule& by) { traits.attention[kernel] = {works, &by}; });
}

Computes parse_computes(std::string_view text) {
  return parse_enum<Computes>(text, "false", "true", "reported");
}

std::optional<DType> parse_weights(std::string_view text) {
  constexpr std::array<std::optional<DType>, 4> dtypes{DType::f16, DType::bf16, DType::f32, {}};
  return dtypes[parse_enum<std::size_t>(text, "f16", "bf16", "f32", "preferred")];
}

Side parse_side(std::string_view text) { return parse_enum<Side>(text, "host", "device"); }

RunsOn parse_runs_on(std::string_view text) {
  return parse_enum<RunsOn>(text, "host", "device", "device_if_f16");
}

FirstLoad parse_first_load(std::string_view text) {
  return parse_enum<FirstLoad>(text, "host", "device", "device_if_room");
}

std::uint64_t parse_bytes(std::string_view text) { return parse_size(text); }
double parse_share(std::string_view text) { return parse_number(text, 0, 1); }
double parse_factor(std::string_view text) { return parse_number(text, 0, 1000); }

unsigned parse_stream_count(std::string_view text) {
  const double count = parse_number(text, 1, 64);
  if (count != std::floor(count)) {
    fail(ErrorCode::invalid_argument, "{} is not a whole number", quote(text));
  }
  return static_cast<unsigned>(count);
}

constexpr Facts of_host = fact::system;
constexpr Facts of_device = of_host | fact::backend | fact::device;
constexpr Facts of_model = of_device | fact::role;
constexpr Facts of_kernels = of_model | fact::installed;
constexpr Facts of_family = of_host | fact::backend | fact::family;
constexpr Facts of_compiling = of_family | fact::precision;

constexpr std::array trait_list{
    Term{"f16", of_model, states<&Traits::f16, parse_computes>},
    Term{"bf16", of_model, states<&Traits::bf16, parse_computes>},
    Term{"fp8", of_model, states<&Traits::fp8, parse_computes>},
    Term{"reports", of_device, lists<&Traits::reports, parse_dtype>},
    Term{"preference", of_model, lists<&Traits::preference, parse_wide_dtype>},
    Term{"decoder", of_device, lists<&Traits::decoder, parse_wide_dtype>},
    Term{"text_encoder", of_device, lists<&Traits::text_encoder, parse_wide_dtype>},
    Term{"weights", of_device, states<&Traits::weights, parse_weights>},
    Term{"tight_weights", of_device, states<&Traits::tight_weights, parse_wide_dtype>},
    Term{"tight_share", of_device, states<&Traits::tight_share, parse_share>},
    Term{"tight_margin", of_device, states<&Traits::tight_margin, parse_bytes>},
    Term{"tf32", of_model, states<&Traits::tf32, parse_flag>},
    Term{"tensor_cores", of_model, states<&Traits::tensor_cores, parse_flag>},
    Term{"tune_convolutions", of_model, states<&Traits::tune_convolutions, parse_flag>},
    Term{"casts_fp8", of_model, states<&Traits::casts_fp8, parse_flag>},

    Term{"runs_on", of_model, states<&Traits::runs_on, parse_runs_on>},
    Term{"rests_on", of_model, states<&Traits::rests_on, parse_side>},
    Term{"results_rest_on", of_model, states<&Traits::results_rest_on, parse_side>},
    Term{"first_loaded_to", of_model, states<&Traits::first_loaded_to, parse_first_load>},
    Term{"preload_over", of_model, states<&Traits::preload_over, parse_bytes>},
    Term{"preload_headroom", of_model, states<&Traits::preload_headroom, parse_factor>},
    Term{"preload_host_share", of_model, states<&Traits::preload_host_share, parse_factor>},

    Term{"attention.", of_kernels, add_attention},
    Term{"attention_order", of_kernels, lists<&Traits::attention_order, parse_word>},
    Term{"framework_order", of_kernels, lists<&Traits::framework_order, parse_word>},

    Term{"autocast", of_family, states<&Traits::autocast, parse_flag>},
    Term{"native_fp16", of_family, states<&Traits::native_fp16, parse_flag>},
    Term{"judges_fallbacks", of_family, states<&Traits::judges_fallbacks, parse_flag>},
    Term{"compile", of_compiling, states<&Traits::compile, parse_flag>},
    Term{"compile_from", of_compiling, states<&Traits::compile_from, parse_version>},
    Term{"graph_capture", of_compiling, states<&Traits::graph_capture, parse_flag>},

    Term{"driver_reserve", of_device, states<&Traits::driver_reserve, parse_bytes>},
    Term{"working_memory", of_device, states<&Traits::working_memory, parse_bytes>},
    Term{"most_reserved_share", of_device, states<&Traits::most_reserved_share, parse_share>},
    Term{"most_resident", of_device, states<&Traits::most_resident, parse_bytes>},
    Term{"transfer_streams", of_device, states<&Traits::transfer_streams, parse_stream_count>},
    Term{"free_figure_lifetime", of_device, states<&Traits::free_figure_lifetime, parse_duration>},
    Term{"pinned_share", of_host, states<&Traits::pinned_share, parse_share>},
    Term{"most_pinned", of_host, states<&Traits::most_pinned, parse_bytes>},
};

}  // namespace

std::span<const Term> trait_terms() { return trait_list; }

}  // namespace hoist::policy
