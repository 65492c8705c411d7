#include "json.hpp"

#include <nlohmann/json.hpp>

namespace hoist::cli {
namespace {

using Json = nlohmann::ordered_json;

/// In ASCII, so that no name can drive a terminal; bytes that are not UTF-8 become U+FFFD.
std::string document(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

Json figures_of(const PlanReport& report) {
  const Plan& plan = report.plan;
  return {{"device", report.device.id},
          {"simulated", report.device.simulated},
          {"model_bytes", plan.model_bytes},
          {"budget_bytes", plan.budget_bytes},
          {"resident_bytes", plan.resident_bytes},
          {"streamed_bytes", plan.streamed_bytes},
          {"ring_bytes", plan.ring_bytes},
          {"workspace_bytes", plan.workspace_bytes},
          {"link_bytes_per_second", plan.link_bandwidth},
          {"predicted_seconds", plan.predicted.count()},
          {"bound_seconds", plan.bound.count()},
          {"reason", plan.reason}};
}

/// Adds nothing for a plain weight.
void add_meaning(Json& row, const Meaning& meaning) {
  if (meaning.role != TensorRole::weight) row["role"] = name_of(meaning.role);
  if (!meaning.fault.empty()) row["fault"] = meaning.fault;
  if (meaning.quantization == nullptr) return;
  Json companions = Json::object();
  for (const auto& [name, tensor] : meaning.quantization->companions)
    companions[name] = tensor->name;
  row["quantization"] = {{"layout", meaning.quantization->layout},
                         {"shape", meaning.quantization->shape},
                         {"decodes", meaning.decodes},
                         {"companions", std::move(companions)}};
}

}  // namespace

std::string json_of(const ConvertReport& report) {
  return document({{"path", report.path},
                   {"bytes", report.result.file_bytes},
                   {"converted", report.result.converted},
                   {"copied", report.result.copied},
                   {"warnings", report.result.warnings}});
}

std::string json_of(const DevicesReport& report) {
  Json json{{"devices", Json::array()}, {"plugins", Json::array()}};
  for (const auto& [info, memory] : report.devices) {
    json["devices"].push_back({{"id", info.id},
                               {"backend", info.backend},
                               {"name", info.name},
                               {"architecture", info.architecture},
                               {"uuid", info.uuid},
                               {"pci_address", info.pci_address},
                               {"simulated", info.simulated},
                               {"total_bytes", info.total_bytes},
                               {"free_bytes", memory ? Json(memory->free_bytes) : Json()},
                               {"budget_bytes", memory ? Json(memory->budget_bytes) : Json()}});
  }
  for (const PluginInfo& plugin : report.plugins) {
    json["plugins"].push_back({{"name", plugin.name},
                               {"path", plugin.path},
                               {"status", name_of(plugin.status)},
                               {"reason", plugin.reason}});
  }
  return document(json);
}

std::string json_of(const InspectReport& report) {
  Json tensors = Json::array();
  for (const TensorInfo& tensor : report.checkpoint.tensors()) {
    Json row{{"name", tensor.name},
             {"dtype", name_of(tensor.dtype)},
             {"shape", tensor.shape},
             {"bytes", tensor.bytes}};
    if (!report.checksums.empty()) row["crc32"] = report.checksums[tensors.size()];
    add_meaning(row, report.meanings[tensors.size()]);
    tensors.push_back(std::move(row));
  }
  return document({{"path", report.checkpoint.path().native()},
                   {"bytes", report.bytes},
                   {"metadata", nlohmann::json(report.checkpoint.metadata())},
                   {"tensors", std::move(tensors)},
                   {"warnings", report.checkpoint.warnings()}});
}

std::string json_of(const PlanReport& report) {
  Json json = figures_of(report);
  if (report.free_streaming_bytes) json["free_streaming_bytes"] = *report.free_streaming_bytes;
  Json& groups = json["groups"] = Json::array();
  for (const PlannedGroup& group : report.plan.groups) {
    groups.push_back({{"name", group.name},
                      {"bytes", group.bytes},
                      {"resident", group.is_resident()},
                      {"resident_bytes", group.resident_bytes}});
  }
  return document(json);
}

std::string json_of(const RouteReport& report) {
  const Route& route = report.route;
  Json legs = Json::array();
  for (const Route::Leg& leg : route.legs) {
    legs.push_back({{"name", leg.name},
                    {"bytes", leg.bytes},
                    {"latency_seconds", leg.latency.count()},
                    {"bytes_per_second", leg.bandwidth},
                    {"measured", leg.is_measured}});
  }
  return document({{"from", report.from},
                   {"to", report.to},
                   {"bytes", report.bytes},
                   {"simulated", report.simulated},
                   {"strategy", name_of(route.strategy)},
                   {"reason", route.reason},
                   {"predicted_seconds", route.predicted.count()},
                   {"measured_seconds", report.measured ? Json(report.measured->count()) : Json()},
                   {"chunks", route.chunks},
                   {"legs", std::move(legs)}});
}

std::string json_of(const RunReport& report) {
  Json json = figures_of(report);
  json["peak_bytes"] = report.peak_bytes;
  json["unmatched_keys"] = report.unmatched_keys;
  for (const Pass& pass : report.passes) {
    json["passes"].push_back({{"seconds", pass.time.count()},
                              {"bytes_moved", pass.bytes_moved},
                              {"bytes_read", pass.bytes_read},
                              {"stall_seconds", pass.stall.count()}});
  }
  if (report.tensors) {
    Json& tensors = json["tensors"] = Json::array();
    for (const auto& [name, dtype, crc32] : *report.tensors) {
      tensors.push_back({{"name", name}, {"dtype", name_of(dtype)}, {"crc32", crc32}});
    }
  }
  return document(json);
}

}  // namespace hoist::cli
