#include "transfer/mover.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include "backend/validation/scope.hpp"
#include "hoist/units.hpp"

namespace hoist::transfer {
namespace {

using backend::validation::Scope;

/// What a host thread passes elements through; it stays in the processor's cache.
constexpr std::uint64_t spare_half = 60 * kib;

std::uint64_t size_of(const Side& side) { return block_of(side.dtype).bytes; }

/// With the size known to the compiler, a row of one element is one instruction.
template <std::size_t Bytes = 0>
void copy_rows_of(std::byte* to, const std::byte* from, const hoist_rows rows) {
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    std::memcpy(to + row * rows.to_pitch, from + row * rows.from_pitch,
                Bytes > 0 ? Bytes : rows.bytes);
  }
}

void copy_rows(std::byte* to, const std::byte* from, const hoist_rows& rows) {
  switch (rows.bytes) {
    case 1: return copy_rows_of<1>(to, from, rows);
    case 2: return copy_rows_of<2>(to, from, rows);
    case 4: return copy_rows_of<4>(to, from, rows);
    case 8: return copy_rows_of<8>(to, from, rows);
    default: return copy_rows_of<>(to, from, rows);
  }
}

/// Short gaps are read too, since that costs less than another call.
void read_rows(std::byte* to, const Stored& file, std::uint64_t offset, const hoist_rows& rows) {
  if (rows.count == 1 || rows.from_pitch > 4 * kib || rows.from_pitch < rows.bytes) {
    for (std::uint64_t row = 0; row < rows.count; ++row) {
      file.read(offset + row * rows.from_pitch, {to + row * rows.to_pitch, rows.bytes});
    }
    return;
  }
  const auto block = std::make_unique_for_overwrite<std::byte[]>(spare_half);
  hoist_rows some = rows;
  for (std::uint64_t row = 0; row < rows.count; row += some.count) {
    some.count = std::min(rows.count - row, spare_half / rows.from_pitch);
    file.read(offset + row * rows.from_pitch,
              {block.get(), (some.count - 1) * rows.from_pitch + rows.bytes});
    copy_rows(to + row * rows.to_pitch, block.get(), some);
  }
}

void write_rows(const Stored& file, std::uint64_t offset, const std::byte* from,
                const hoist_rows& rows) {
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    file.write(offset + row * rows.to_pitch, {from + row * rows.from_pitch, rows.bytes});
  }
}

/// An end that is a file is null.
void validate_on_host(const std::byte* to, const std::byte* from, const hoist_rows& rows) {
  if (to != nullptr) Scope::host_writes(to, {0, rows.bytes, rows.count, rows.to_pitch});
  if (from != nullptr) Scope::host_reads(from, {0, rows.bytes, rows.count, rows.from_pitch});
}

bool converts_in_place(const backend::Device* device, const Side& side, const Walk& walk) {
  if (side.kind == Side::Kind::file || !walk.is_one_row()) return false;
  return device == nullptr ||
         (side.address.device() == device && side.address.offset % size_of(side) == 0);
}

}  // namespace

struct Mover::Cursor {
  static Cursor of(const Side& side, const Chunk& chunk) {
    if (side.kind == Side::Kind::memory || side.kind == Side::Kind::file) {
      return {side.address, 0, size_of(side), side.file};
    }
    std::byte* stage = side.kind == Side::Kind::first_stage ? chunk.first_stage : chunk.last_stage;
    return {Address::of(stage + side.address.offset), chunk.first, size_of(side)};
  }

  [[nodiscard]] Address at(std::uint64_t element) const {
    return address + (element - origin) * size;
  }

  void fill(const Cursor& from, const Walk& walk, std::uint64_t first, std::uint64_t count,
            Issuer* issuer) const {
    for (const std::uint64_t end = first + count; first < end;) {
      const Walk::Rows next = walk.rows_at(first, end - first);
      first += next.count * next.length;
      const hoist_rows rows{next.count, next.length * size, next.to_pitch * size,
                            next.from_pitch * size};
      const Address target = at(next.to);
      const Address source = from.at(next.from);
      if (issuer != nullptr) {
        issuer->copy(target, source, rows);
        continue;
      }
      validate_on_host(target.host, source.host, rows);
      if (from.file != nullptr) {
        read_rows(target.host, *from.file, source.offset, rows);
      } else if (file != nullptr) {
        write_rows(*file, target.offset, source.host, rows);
      } else {
        copy_rows(target.host, source.host, rows);
      }
    }
  }

  Address address;
  std::uint64_t origin = 0;
  std::uint64_t size = 1;
  const Stored* file = nullptr;
};

Mover::Mover(const backend::Device* device, const Shape& shape, Side to, const Strides& to_strides,
             Side from, const Strides& from_strides, Simd simd)
    : device_(device),
      to_(to),
      from_(from),
      simd_(simd),
      is_indirect_(to.dtype != from.dtype || (to.file != nullptr && from.file != nullptr) ||
                   ((to.file != nullptr || from.file != nullptr) &&
                    !Walk(shape, to_strides, from_strides).is_one_row())),
      in_(shape, is_indirect_ ? dense_strides(shape) : to_strides, from_strides),
      out_(is_indirect_ ? Walk(shape, to_strides, dense_strides(shape)) : in_),
      gathers_(!converts_in_place(device, from, in_)),
      scatters_(!converts_in_place(device, to, out_)) {}

std::uint64_t Mover::use_scratch(Address scratch, std::uint64_t share) noexcept {
  scratch_ = scratch;
  share_ = share;
  return share / 2 / std::max(size_of(to_), size_of(from_));
}

void Mover::operator()(const Chunk& chunk, Issuer* issuer) const {
  const Cursor to = Cursor::of(to_, chunk);
  const Cursor from = Cursor::of(from_, chunk);
  if (!is_indirect_) return to.fill(from, in_, chunk.first, chunk.count, issuer);
  if (issuer != nullptr || (!gathers_ && !scatters_)) {
    const Address spare = scratch_ + (issuer != nullptr ? issuer->stream_index() * share_ : 0);
    return convert(to, from, chunk.first, chunk.count, spare, share_ / 2, issuer);
  }
  const auto spare = std::make_unique_for_overwrite<std::byte[]>(2 * spare_half);
  const std::uint64_t most = spare_half / std::max(to.size, from.size);
  for (std::uint64_t done = 0; done < chunk.count; done += most) {
    convert(to, from, chunk.first + done, std::min(most, chunk.count - done),
            Address::of(spare.get()), spare_half, nullptr);
  }
}

void Mover::convert(const Cursor& to, const Cursor& from, std::uint64_t first, std::uint64_t count,
                    Address spare, std::uint64_t half, Issuer* issuer) const {
  const Cursor in = gathers_ ? Cursor{spare, first, from.size} : from;
  if (gathers_) in.fill(from, in_, first, count, issuer);
  if (to_.dtype == from_.dtype) return to.fill(in, out_, first, count, issuer);

  const Cursor out = scatters_ ? Cursor{spare + half, first, to.size} : to;
  if (issuer != nullptr) {
    issuer->convert(out.at(first), to_.dtype, in.at(first), from_.dtype, count);
  } else {
    Scope::host_writes(out.at(first).host, {.bytes = count * to.size});
    Scope::host_reads(in.at(first).host, {.bytes = count * from.size});
    cast(in.at(first).host, from_.dtype, out.at(first).host, to_.dtype, count,
         {.threads = 1, .simd = simd_, .bypass_cache = !scatters_});
  }
  if (scatters_) to.fill(out, out_, first, count, issuer);
}

}  // namespace hoist::transfer
