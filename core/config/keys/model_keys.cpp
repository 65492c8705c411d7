// The keys of [policy], [split] and [models].
#include <array>

#include "config/keys.hpp"

namespace hoist::config {
namespace {

std::optional<DType> dtype_named(std::string_view word) {
  if (word == "auto" || word == "stored") return std::nullopt;
  return parse_dtype(word);
}

constexpr std::array model_definitions{
    Key{.name = "policy.tables",
        .type = Type::files,
        .description = "Tables that extend the built-in policy; later ones win.",
        .store = [](Settings& s, Chosen,
                    const Value& v) { s.policy.tables.assign(v.items.begin(), v.items.end()); }},
    Key{.name = "policy.force",
        .type = Type::choice,
        .choices = "auto, f16, f32",
        .description = "The policy's answer for every model, whatever its tables say.",
        .store = [](Settings& s, Chosen,
                    const Value& v) { s.policy.force = dtype_named(v.items[0]); }},
    Key{.name = "split.strategy",
        .type = Type::choice,
        .choices = "auto, pipeline, data, tensor",
        .description =
            "How several devices share a model, unless the application or the model's table says.",
        .takes_effect = TakesEffect::at_next_load,
        .store = [](Settings& s, Chosen, const Value& v) { s.split.strategy = v.items[0]; }},
    Key{.name = "split.devices",
        .type = Type::devices,
        .description = "What a model is split over if no device is named.",
        .takes_effect = TakesEffect::at_next_load,
        .store = [](Settings& s, Chosen, const Value& v) { s.split.devices = v.items; }},
    Key{.name = "models.NAME.file",
        .type = Type::file,
        .description = "A checkpoint, a shard index, or a folder that holds one.",
        .takes_effect = TakesEffect::at_next_load,
        .store = [](Settings& s, Chosen c, const Value& v) { s.models[c[0]].file = v.items[0]; }},
    Key{.name = "models.NAME.role",
        .type = Type::choice,
        .choices = "main, text_encoder, decoder",
        .unset = "`main`",
        .description = "What the model does, which decides an automatic device and dtype.",
        .takes_effect = TakesEffect::at_next_load,
        .store = [](Settings& s, Chosen c,
                    const Value& v) { s.models[c[0]].role = Role(v.number); }},
    Key{.name = "models.NAME.device",
        .type = Type::devices,
        .unset = "`auto`",
        .description = "Where it runs. Over several devices it is split.",
        .takes_effect = TakesEffect::at_next_load,
        .store = [](Settings& s, Chosen c, const Value& v) { s.models[c[0]].devices = v.items; }},
    Key{.name = "models.NAME.dtype",
        .type = Type::choice,
        .choices = "auto, stored, f32, f16, bf16",
        .unset = "the application's",
        .description = "What leases give its weights as.",
        .takes_effect = TakesEffect::at_next_load,
        .store =
            [](Settings& s, Chosen c, const Value& v) {
              s.models[c[0]].dtype = {.is_auto = v.items[0] == "auto",
                                      .dtype = dtype_named(v.items[0])};
            }},
    Key{.name = "models.NAME.tolerates",
        .type = Type::choices,
        .choices = "f16, bf16, f32",
        .unset = "all",
        .description = "What an automatic dtype may be.",
        .takes_effect = TakesEffect::at_next_load,
        .store =
            [](Settings& s, Chosen c, const Value& v) {
              for (const std::string& name : v.items)
                s.models[c[0]].tolerates.push_back(parse_dtype(name));
            }},
    Key{.name = "models.NAME.priority",
        .type = Type::count,
        .most = 255,
        .unset = "128",
        .description = "Models with a lower one are evicted first.",
        .takes_effect = TakesEffect::at_once,
        .store =
            [](Settings& s, Chosen c, const Value& v) {
              s.models[c[0]].priority = static_cast<std::uint8_t>(v.number);
            }},
    Key{.name = "models.NAME.memory",
        .type = Type::size_or_share,
        .least = 1,
        .description = "The most that it reserves on each of its devices.",
        .takes_effect = TakesEffect::at_next_load,
        .store = [](Settings& s, Chosen c, const Value& v) { s.models[c[0]].memory = v.size; }},
    Key{.name = "models.NAME.patches",
        .type = Type::patches,
        .description = "Adapters that are applied to it, in order.",
        .takes_effect = TakesEffect::at_next_load,
        .store = [](Settings& s, Chosen c, const Value& v) { s.models[c[0]].patches = v.patches; }},
    Key{.name = "models.NAME.split",
        .type = Type::choice,
        .choices = "auto, pipeline, data, tensor",
        .unset = "`split.strategy`",
        .description = "How several devices share it.",
        .takes_effect = TakesEffect::at_next_load,
        .store = [](Settings& s, Chosen c, const Value& v) { s.models[c[0]].split = v.items[0]; }},
    Key{.name = "models.NAME.cut",
        .type = Type::words,
        .unset = "the planner's",
        .description = "In a pipeline, the first group of each device after the first.",
        .takes_effect = TakesEffect::at_next_load,
        .store = [](Settings& s, Chosen c, const Value& v) { s.models[c[0]].cut = v.items; }},
    Key{.name = "models.NAME.micro_batches",
        .type = Type::count,
        .least = 1,
        .most = 65'536,
        .unset = "the application's",
        .description = "How many micro-batches its split is planned for.",
        .takes_effect = TakesEffect::at_next_load,
        .store = [](Settings& s, Chosen c,
                    const Value& v) { s.models[c[0]].micro_batches = v.number; }},
};

}  // namespace

std::span<const Key> model_keys() noexcept { return model_definitions; }

}  // namespace hoist::config
