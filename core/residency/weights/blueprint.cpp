#include "residency/weights/blueprint.hpp"

#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "hoist/text.hpp"

namespace hoist::residency {
namespace {

/// Suits every element type, whatever a device asks for.
constexpr std::uint64_t least_alignment = 16;

void require_givable(DType dtype) {
  if (is_castable(dtype) && bits_of(dtype) >= 16) return;
  fail(ErrorCode::invalid_argument, "weights can be given as f32, f16 or bf16, not as {}",
       name_of(dtype));
}

void validate(const ModelOptions& options, const Checkpoint& checkpoint) {
  if (options.dtype) require_givable(*options.dtype);
  for (const auto& [name, dtype] : options.dtypes) {
    require_givable(dtype);
    if (checkpoint.find(name) == nullptr) {
      fail(ErrorCode::not_found, "{}: a dtype is given for \"{}\", but there is no such tensor",
           printable(checkpoint.path().string()), printable(name));
    }
  }
  const double compute = options.compute_time.value_or(Seconds{}).count();
  if (!std::isfinite(compute) || compute < 0) {
    fail(ErrorCode::invalid_argument, "the compute time cannot be {} seconds", compute);
  }
  for (const auto& [name, shape] : options.shapes) {
    const TensorInfo* tensor = checkpoint.find(name);
    if (tensor == nullptr || checkpoint.quantization_of(*tensor) == nullptr) {
      fail(ErrorCode::not_found, "{}: a shape is given for \"{}\", which is no quantized weight",
           printable(checkpoint.path().string()), printable(name));
    }
  }
}

void add_member(GroupLayout& group, const std::string& name, std::size_t asset, std::size_t piece) {
  if (group.by_name.emplace(name, group.members.size()).second) {
    group.members.push_back({name, asset, piece});
  }
}

bool has_bytes(const Asset& asset) {
  return std::ranges::any_of(asset.pieces, [](const Piece& piece) { return piece.bytes > 0; });
}

void require_allocatable(const Asset& asset, std::uint64_t bytes, const DeviceInfo& device) {
  if (bytes <= device.max_allocation_bytes) return;
  fail(ErrorCode::unsupported,
       "{}: tensor \"{}\" needs {} but the device's largest allocation is {}; "
       "use a narrower dtype or another device",
       device.id, printable(asset.tensor().name), format_size(bytes),
       format_size(device.max_allocation_bytes));
}

}  // namespace

Blueprint::Blueprint(Checkpoint source, ModelOptions chosen, LayoutRegistry known,
                     const Facilities& facilities, std::set<const TensorInfo*> decoded,
                     Purpose purpose)
    : checkpoint(std::move(source)),
      options(std::move(chosen)),
      layouts(std::move(known)),
      held_decoded(std::move(decoded)),
      name(printable(options.name.empty() ? checkpoint.path().string() : options.name)),
      alignment(std::max(facilities.device().info().alignment, least_alignment)),
      purpose_(purpose) {
  validate(options, checkpoint);
  gather(options.groups.empty() ? group_by_layer(checkpoint) : options.groups, facilities.device());
  measure_groups();
  choose_scratch(facilities);

  for (const std::string& group : options.order) order.push_back(index_of(group));
  if (order.empty()) {
    order.resize(groups.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
  }
}

/// Finds each group's assets. A weight brings its scales along, and a model that has a dtype leaves
/// out what only served to decode.
void Blueprint::gather(const std::vector<Group>& named, const backend::Device& device) {
  std::unordered_map<const TensorInfo*, std::size_t> asset_of;
  std::vector<std::vector<std::size_t>> users;
  const auto add = [&](const std::string& member, const TensorInfo& tensor) {
    const TensorInfo& original = checkpoint.original_of(tensor);
    const auto [entry, is_new] = asset_of.try_emplace(&original, assets.size());
    const std::size_t asset = entry->second;
    if (is_new) {
      const auto shape = options.shapes.find(member);
      assets.push_back(describe_asset(checkpoint, original,
                                      {layouts, device, dtype_for(member),
                                       shape == options.shapes.end() ? nullptr : &shape->second,
                                       held_decoded.contains(&original)}));
      users.emplace_back();
    }
    const std::size_t group = groups.size() - 1;
    if (users[asset].empty() || users[asset].back() != group) users[asset].push_back(group);
    for (std::size_t i = 0; i < assets[asset].pieces.size(); ++i) {
      add_member(groups.back(), i == 0 ? member : assets[asset].pieces[i].tensor->name, asset, i);
    }
  };

  for (const Group& group : named) {
    if (!by_name_.emplace(group.name, groups.size()).second) {
      fail(ErrorCode::invalid_argument, "two groups are named \"{}\"", printable(group.name));
    }
    group_names.push_back(group.name);
    groups.emplace_back();
    std::vector<const TensorInfo*> others;
    for (const std::string& member : group.tensors) {
      const TensorInfo* tensor = checkpoint.find(member);
      if (tensor == nullptr) {
        fail(ErrorCode::not_found, "{}: there is no tensor \"{}\", which group \"{}\" needs", name,
             printable(member), printable(group.name));
      }
      if (checkpoint.role_of(*tensor) == TensorRole::weight) {
        add(member, *tensor);
      } else if (!options.dtype) {
        others.push_back(tensor);
      }
    }
    for (const TensorInfo* other : others) {
      if (!groups.back().by_name.contains(other->name)) add(other->name, *other);
    }
  }
  lay_out(users, device.info());
}

/// Sorts the assets into units by the groups that use them, and gives each piece its offset.
void Blueprint::lay_out(const std::vector<std::vector<std::size_t>>& users,
                        const DeviceInfo& device) {
  constexpr std::size_t none = SIZE_MAX;
  std::map<std::vector<std::size_t>, std::size_t> unit_for;
  std::vector<std::size_t> unit_of(assets.size(), none);
  for (std::size_t asset = 0; asset < assets.size(); ++asset) {
    if (!has_bytes(assets[asset])) continue;
    const auto [entry, is_new] = unit_for.try_emplace(users[asset], unit_for.size());
    unit_of[asset] = entry->second;
    if (!is_new) continue;
    for (const std::size_t group : users[asset]) groups[group].units.push_back(entry->second);
  }
  std::vector<std::size_t> sorted(assets.size());
  std::iota(sorted.begin(), sorted.end(), std::size_t{0});
  std::ranges::sort(sorted, {},
                    [&](std::size_t asset) { return std::pair(unit_of[asset], asset); });

  std::vector<Asset> unsorted = std::exchange(assets, {});
  std::vector<std::size_t> moved_to(unsorted.size());
  for (const std::size_t old : sorted) {
    moved_to[old] = assets.size();
    Asset& asset = assets.emplace_back(std::move(unsorted[old]));
    if (unit_of[old] == none) continue;
    if (unit_of[old] == units.size()) units.push_back({moved_to[old], users[old].front()});
    std::vector<std::uint64_t>& bounds = units.back().bounds;
    std::uint64_t end = bounds.back() = round_up(bounds.back(), alignment);
    for (Piece& piece : asset.pieces) {
      piece.offset = piece.bytes > 0 ? round_up(end, alignment) : end;
      end = piece.offset + piece.bytes;
      stored_bytes += piece.tensor->bytes;
      model_bytes += piece.bytes;
    }
    const std::uint64_t held = end - bounds.back();
    bounds.push_back(end);
    if (purpose_ == Purpose::survey) continue;
    require_allocatable(asset, round_up(held, alignment), device);
    if (asset.form == Form::decoded_at_use) {
      require_allocatable(asset, round_up(bytes_of(asset.dtype, asset.shape), alignment), device);
    }
  }
  for (GroupLayout& group : groups) {
    for (Member& member : group.members) {
      member.unit = unit_of[member.asset];
      member.asset = moved_to[member.asset];
    }
  }
}

void Blueprint::measure_groups() {
  for (const Unit& unit : units) whole_bytes += unit.bytes();
  for (std::size_t index = 0; index < groups.size(); ++index) {
    GroupLayout& group = groups[index];
    for (const std::size_t unit : group.units) group.bytes += units[unit].bytes();
    for (Member& member : group.members) {
      const Asset& asset = assets[member.asset];
      if (member.piece > 0 || asset.form != Form::decoded_at_use) continue;
      member.workspace_offset = group.workspace.back();
      const std::uint64_t bytes = round_up(bytes_of(asset.dtype, asset.shape), alignment);
      if (bytes > 0) group.workspace.push_back(member.workspace_offset + bytes);
    }
    workspace_bytes = std::max(workspace_bytes, group.workspace.back());
    if (group.bytes > largest_bytes) {
      largest_group = index;
      largest_bytes = group.bytes;
    }
  }
}

/// Scratch comes out of the budget. It never makes a model stream that would have fitted, and
/// takes a sixteenth at most of what one that streams has to spare.
void Blueprint::choose_scratch(const Facilities& facilities) {
  if (facilities.is_written_in_place()) return;
  std::set<std::pair<DType, DType>> narrow;
  for (const Asset& asset : assets) {
    if (asset.is_widened()) narrow.emplace(asset.tensor().dtype, asset.dtype);
  }
  const auto widens = [&](const auto& cast) {
    return can_convert(facilities.device(), cast.first, cast.second);
  };
  if (narrow.empty() || !std::ranges::all_of(narrow, widens)) return;

  constexpr std::uint64_t page = 4 * kib;
  const std::uint64_t limit =
      std::min(facilities.pool->stats().budget_bytes, options.memory.value_or(UINT64_MAX));
  const std::uint64_t budget = limit - std::min(limit, workspace_bytes);
  const std::uint64_t spare = whole_bytes <= budget
                                  ? budget - whole_bytes
                                  : (budget - std::min(budget, largest_bytes)) / 16;
  const std::uint64_t wanted =
      std::min(facilities.transfers().chunk_bytes(), round_up(largest_bytes, page));
  const std::uint64_t room = std::min(spare, facilities.device().info().max_allocation_bytes);
  const std::uint64_t share = std::min(wanted, room / facilities.transfer_streams / page * page);
  scratch_share = share >= wanted / 16 ? share : 0;  // smaller chunks cost more than they save
}

std::size_t Blueprint::index_of(std::string_view group) const {
  const auto found = by_name_.find(group);
  if (found == by_name_.end()) {
    fail(ErrorCode::not_found, "{}: the model has no group \"{}\"", name, printable(group));
  }
  return found->second;
}

std::uint64_t Blueprint::payload(const Unit& unit, std::uint64_t end) const noexcept {
  std::uint64_t bytes = 0;
  for (const Asset& asset : within(unit, 0, end)) {
    for (const Piece& piece : asset.pieces) bytes += piece.bytes;
  }
  return bytes;
}

}  // namespace hoist::residency
