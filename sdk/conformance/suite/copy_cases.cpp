// Copies of every size and offset, within a device and between two.
#include <array>
#include <string>

#include "session.hpp"

namespace hoist::conformance {
namespace {

constexpr std::uint64_t arena = 80 * kibibyte;

struct Piece {
  std::uint64_t to;
  std::uint64_t from;
  std::uint64_t bytes;
};

/// Every residue of 4 on both sides, and the very end of the arena.
constexpr std::array<Piece, 10> odd_pieces{{{0, 1, 1},
                                            {3, 0, 2},
                                            {9, 2, 3},
                                            {18, 7, 5},
                                            {32, 64, 4},
                                            {41, 41, 255},
                                            {511, 2, 257},
                                            {1022, 4095, 4097},
                                            {8193, 3, 65537},
                                            {arena - 7, arena - 7, 7}}};

/// What copying the pieces should leave.
void apply_pieces(Bytes to, Bytes from) {
  for (const Piece& piece : odd_pieces) std::copy_n(&from[piece.from], piece.bytes, &to[piece.to]);
}

void check_odd_pieces(Device& device, Bytes (Device::*host)(std::uint64_t, std::uint64_t)) {
  const Stream stream = device.create_stream(HOIST_STREAM_TRANSFER);
  const Bytes source = (device.*host)(arena, 1);
  const Bytes ground = (device.*host)(arena, 2);
  const Bytes expected = device.pageable(arena, 2);
  apply_pieces(expected, source);
  const Block whole = device.allocate(arena);
  const Block uploaded = device.allocate(arena);
  const Block copied = device.allocate(arena);
  const Bytes downloaded = (device.*host)(arena, 2);
  stream.upload(whole.at(), source);
  stream.upload(uploaded.at(), ground);
  stream.upload(copied.at(), ground);
  for (const auto& [to, from, bytes] : odd_pieces) {
    stream.upload(uploaded.at(to), source.subspan(from, bytes));
    stream.copy(copied.at(to), whole.at(from), bytes);
    stream.download(downloaded.subspan(to, bytes), whole.at(from));
  }
  stream.finish();
  require_equal(downloaded, expected, "copy", "odd pieces of copy_to_host");
  for (const auto& [block, what] : {std::pair{uploaded, "odd pieces of copy_to_device"},
                                    std::pair{copied, "odd pieces of copy_on_device"}}) {
    const Bytes back = device.pageable(arena);
    stream.download(back, block.at());
    stream.finish();
    require_equal(back, expected, "copy", what);
  }
}

void copy_takes_odd_pieces_of_pageable_memory(const Target& target) {
  check_odd_pieces(Session(target).device(), &Device::pageable);
}

void copy_takes_odd_pieces_of_pinned_memory(const Target& target) {
  Session session(target);
  static_cast<void>(session.device().need<hoist_group_pinning>(HOIST_GROUP_PINNING));
  check_odd_pieces(session.device(), &Device::pinned);
}

void copy_of_nothing_changes_nothing(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Stream stream = device.create_stream();
  const Block block = device.allocate(64);
  const Bytes sent = device.pageable(64, 1);
  const Bytes other = device.pageable(64, 2);
  const Bytes back = device.pageable(64);
  stream.upload(block.at(), sent);
  stream.upload(block.at(5), other.first(0));
  stream.upload(block.at(64), other.first(0));
  stream.copy(block.at(), block.at(32), 0);
  stream.download(other.first(0), block.at());
  stream.download(back, block.at());
  stream.finish();
  require_equal(back, sent, "copy", "a block, after copies of 0 bytes");
  require_equal(other, device.pageable(64, 2), "copy", "host memory, after copies of 0 bytes");
}

// Large enough that a backend splits or stages it.
void copy_moves_a_large_range_within_a_block(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const std::uint64_t bytes = std::min(9 * mebibyte + 1, device.info.max_allocation_bytes / 2);
  const Stream stream = device.create_stream(HOIST_STREAM_TRANSFER);
  const Block block = device.allocate(2 * bytes);
  const Bytes sent = device.pageable(bytes, 1);
  const Bytes back = device.pageable(bytes);
  stream.upload(block.at(), sent);
  stream.copy(block.at(bytes), block.at(), bytes);
  stream.download(back, block.at(bytes));
  stream.finish();
  require_equal(back, sent, "copy", "a large round trip");
}

void copy_reaches_offsets_above_4_gib(const Target& target) {
  Session session(target);
  Device& device = session.device();
  constexpr std::uint64_t far = 4 * gibibyte;
  std::uint64_t free_bytes = 0;
  if ((device.info.flags & (HOIST_DEVICE_SHARES_HOST_MEMORY | HOIST_DEVICE_SIMULATED)) != 0 ||
      device.info.max_allocation_bytes < far + arena ||
      ask(device.plugin.memory_query, device.handle, &free_bytes).status != HOIST_OK ||
      free_bytes < far + gibibyte) {
    skip("it needs a block of over 4 GiB that is not the host's RAM");
  }
  const Stream stream = device.create_stream();
  const Block block = device.allocate(far + arena);
  const Bytes sent = device.pageable(arena, 1);
  const Bytes back = device.pageable(arena);
  stream.upload(block.at(far), sent);
  stream.upload(block.at(), device.pageable(arena, 2));
  stream.copy(block.at(arena), block.at(far), arena);
  stream.download(back, block.at(arena));
  stream.finish();
  require_equal(back, sent, "copy", "bytes at offset 2^32");
}

void peer_copies_odd_pieces_in_stream_order(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const auto& peer = device.need<hoist_group_peer>(HOIST_GROUP_PEER);
  Device& other = session.other_device();
  ask(peer.peer_enable, device.handle, other.handle).ok_or_skip("peer", "peer_enable");
  ask(peer.peer_enable, device.handle, other.handle).ok("peer", "peer_enable, repeated");
  const Bytes source = other.pageable(arena, 1);
  const Block there = other.allocate(arena);
  const Stream filler = other.create_stream();
  filler.upload(there.at(), source);
  filler.finish();

  const Block here = device.allocate(arena);
  const Bytes back = device.pinned(arena);
  const Stream stream = device.create_stream(HOIST_STREAM_TRANSFER);
  device.delay(stream);
  stream.upload(here.at(), device.pinned(arena, 2));
  const auto pull = [&](const Piece& piece) {
    ask(peer.peer_copy, device.handle, stream.handle, here.at(piece.to), other.handle,
        there.at(piece.from), piece.bytes)
        .ok("peer", "peer_copy");
  };
  pull({100, 0, 0});
  for (const Piece& piece : odd_pieces) pull(piece);
  stream.download(back, here.at());
  stream.finish();
  const Bytes expected = device.pageable(arena, 2);
  apply_pieces(expected, source);
  require_equal(back, expected, "peer", "odd pieces of peer_copy");
}

}  // namespace

std::span<const Case> copy_cases() {
  static constexpr std::array all{HOIST_CASE(copy_takes_odd_pieces_of_pageable_memory),
                                  HOIST_CASE(copy_takes_odd_pieces_of_pinned_memory),
                                  HOIST_CASE(copy_of_nothing_changes_nothing),
                                  HOIST_CASE(copy_moves_a_large_range_within_a_block),
                                  HOIST_CASE(copy_reaches_offsets_above_4_gib),
                                  HOIST_CASE(peer_copies_odd_pieces_in_stream_order)};
  return all;
}

}  // namespace hoist::conformance
