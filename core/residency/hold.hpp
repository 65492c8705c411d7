#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "backend/tracer.hpp"
#include "residency/tiers/store.hpp"

namespace hoist::residency {

class Clone;
class Model;

/// Keeps a group in its place, and decodes its weights. A lease and all the weights taken from it
/// share one.
class Hold {
 public:
  Hold(std::shared_ptr<Clone> clone, std::size_t group, StreamPtr stream);
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold();

  [[nodiscard]] Model& model() const noexcept;
  [[nodiscard]] const PatchingPtr& patching() const noexcept;
  [[nodiscard]] std::size_t group() const noexcept { return group_; }
  [[nodiscard]] const StreamPtr& stream() const noexcept { return stream_; }
  [[nodiscard]] bool is_resident() const noexcept;

  /// Where a member lies as it is held.
  [[nodiscard]] Buffer held(const Member& member, std::size_t piece) const;
  /// Queues the decoding of a member, once, and returns where that puts it.
  Buffer decoded(const Member& member);
  void use_on(const StreamPtr& stream);
  /// Tells the validation layer, if there is one, that a stream reads the group here.
  void declare_on(backend::Stream& stream) const;

  // Guarded by the residency's mutex, except that placements do not change once it is granted.
  std::vector<PlacementPtr> placements;
  std::vector<StreamPtr> further_streams;
  std::thread::id lessee = std::this_thread::get_id();  ///< nobody, once only weights are left
  bool is_granted = false;

  // The lessee's own.
  bool is_try = false;
  bool timed_out = false;
  bool is_usable = false;  ///< its stream is behind its loads
  bool has_lacked_room = false;
  std::optional<std::uint64_t> timed_position;
  backend::StreamSpan span;

 private:
  [[nodiscard]] const Placement& placement_of(Placement::Kind kind) const;
  void decode(const Asset& asset, const Member& member, const Buffer& to) const;
  [[nodiscard]] std::string label() const;
  void follow_decoding(backend::Stream& stream) const;

  std::shared_ptr<Clone> clone_;
  std::size_t group_;
  StreamPtr stream_;

  /// Guards `decoded_`, and is also held to change `further_streams`. Taken before the residency's.
  std::mutex mutex_;
  std::vector<const Member*> decoded_;
};

}  // namespace hoist::residency
