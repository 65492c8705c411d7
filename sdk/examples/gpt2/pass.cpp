#include "pass.hpp"

#include <fmt/format.h>
#include <hoist/cast.hpp>

#include <set>

#include "refuse.hpp"

namespace gpt2 {
namespace {

void embed_tokens(Sequence& sequence, const Weights& weights) {
  std::vector<float>& hidden = sequence.hidden.values;
  hidden.clear();
  for (const Token token : std::span(sequence.tokens).subspan(sequence.cached)) {
    const float* row = weights[0] + token * sequence.model.width;
    hidden.insert(hidden.end(), row, row + sequence.model.width);
  }
}

void add_positions(Sequence& sequence, const Weights& weights) {
  add(sequence.hidden, weights[0] + sequence.cached * sequence.model.width);
}

void transform(Sequence& sequence, const Weights& weights, std::size_t layer) {
  const Affine attention_norm{weights[0], weights[1]};
  const Affine attention_in{weights[2], weights[3]};
  const Affine attention_out{weights[4], weights[5]};
  const Affine mlp_norm{weights[6], weights[7]};
  const Affine mlp_in{weights[8], weights[9]};
  const Affine mlp_out{weights[10], weights[11]};
  const Architecture& model = sequence.model;
  Matrix& x = sequence.hidden;

  Matrix y = linear(layer_norm(x, attention_norm, model.epsilon), attention_in, 3 * model.width);
  y = attend(y, sequence.caches[layer], model.heads);
  add(x, linear(y, attention_out, model.width).row(0));

  y = linear(layer_norm(x, mlp_norm, model.epsilon), mlp_in, model.inner_width);
  gelu(y);
  add(x, linear(y, mlp_out, model.width).row(0));
}

void normalize(Sequence& sequence, const Weights& weights) {
  sequence.hidden = layer_norm(sequence.hidden, {weights[0], weights[1]}, sequence.model.epsilon);
}

void choose_token(Sequence& sequence, const Weights& weights) {
  const std::size_t best = best_match(sequence.hidden, weights[0], sequence.model.vocabulary);
  sequence.append(static_cast<Token>(best));
}

using Tensors = std::vector<std::pair<std::string, hoist::Shape>>;

/// In the order that `transform` takes them.
Tensors layer_tensors(std::uint64_t width, std::uint64_t inner) {
  // clang-format off
  return {{"ln_1.weight", {width}},                   {"ln_1.bias", {width}},
          {"attn.c_attn.weight", {width, 3 * width}}, {"attn.c_attn.bias", {3 * width}},
          {"attn.c_proj.weight", {width, width}},     {"attn.c_proj.bias", {width}},
          {"ln_2.weight", {width}},                   {"ln_2.bias", {width}},
          {"mlp.c_fc.weight", {width, inner}},        {"mlp.c_fc.bias", {inner}},
          {"mlp.c_proj.weight", {inner, width}},      {"mlp.c_proj.bias", {width}}};
  // clang-format on
}

/// Kernels see only addresses, so this is what keeps them inside their tensors.
void require_tensor(const hoist::Checkpoint& checkpoint, const std::string& name,
                    const hoist::Shape& shape) {
  const std::string file = checkpoint.path().string();
  const hoist::TensorInfo* tensor = checkpoint.find(name);
  if (tensor == nullptr) refuse("{}: has no tensor \"{}\", which config.json implies", file, name);
  if (tensor->shape != shape) {
    refuse("{}: tensor \"{}\" has shape [{}], but config.json implies [{}]", file, name,
           fmt::join(tensor->shape, ", "), fmt::join(shape, ", "));
  }
  if (!hoist::is_castable(tensor->dtype)) {
    refuse("{}: tensor \"{}\" is {}; save the model as f32, f16 or bf16", file, name,
           hoist::name_of(tensor->dtype));
  }
}

}  // namespace

Pass describe_pass(const Architecture& model, const hoist::Checkpoint& checkpoint) {
  const auto group = [&](const std::string& name, const Tensors& tensors) {
    hoist::Group result{name, {}};
    for (const auto& [suffix, shape] : tensors) {
      result.tensors.push_back(fmt::format("{}.{}", name, suffix));
      require_tensor(checkpoint, result.tensors.back(), shape);
    }
    return result;
  };
  // Names have the prefix if the model was saved together with its language-model head.
  const std::string prefix = checkpoint.find("transformer.wte.weight") ? "transformer." : "";
  const Tensors token_table{{"weight", {model.vocabulary, model.width}}};
  const Tensors position_table{{"weight", {model.context, model.width}}};
  const Tensors layer = layer_tensors(model.width, model.inner_width);
  const Tensors norm{{"weight", {model.width}}, {"bias", {model.width}}};

  const auto layer_work = static_cast<double>(4 * model.width + 2 * model.inner_width);

  std::vector<Step> steps;
  steps.push_back({group(prefix + "wte", token_table), embed_tokens});
  steps.push_back({group(prefix + "wpe", position_table), add_positions});
  for (std::size_t i = 0; i < model.layers; ++i) {
    steps.push_back({group(fmt::format("{}h.{}", prefix, i), layer),
                     [i](Sequence& sequence, const Weights& w) { transform(sequence, w, i); },
                     layer_work});
  }
  steps.push_back({group(prefix + "ln_f", norm), normalize});
  steps.push_back({group(model.tied ? prefix + "wte" : "lm_head", token_table), choose_token,
                   static_cast<double>(model.vocabulary)});
  return {std::move(steps)};
}

std::vector<hoist::Group> Pass::groups() const {
  std::vector<hoist::Group> groups;
  std::set<std::string> seen;
  for (const Step& step : steps) {
    if (seen.insert(step.group.name).second) groups.push_back(step.group);
  }
  return groups;
}

std::vector<std::string> Pass::order() const {
  std::vector<std::string> names;
  names.reserve(steps.size());
  for (const Step& step : steps) names.push_back(step.group.name);
  return names;
}

std::vector<double> Pass::work() const {
  std::vector<double> amounts;
  amounts.reserve(steps.size());
  for (const Step& step : steps) amounts.push_back(step.work);
  return amounts;
}

}  // namespace gpt2
