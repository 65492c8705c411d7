// Copies of rows, against the same rows moved by memcpy.
#include <array>
#include <string>

#include "hoist/plugin/rows.hpp"
#include "session.hpp"

namespace hoist::conformance {
namespace {

/// Moves the rows in all three directions. Each side starts at an odd offset, and ends with its
/// last row.
void check_rows(Device& device, Bytes (Device::*host)(std::uint64_t, std::uint64_t),
                hoist_rows rows) {
  const auto& group = device.need<hoist_group_strided>(HOIST_GROUP_STRIDED);
  const Stream stream = device.create_stream(HOIST_STREAM_TRANSFER);
  constexpr std::uint64_t to = 301;
  constexpr std::uint64_t from = 7;
  const Bytes source = (device.*host)(from + plugin::from_extent(rows), 1);
  const Bytes ground = device.pageable(to + plugin::to_extent(rows), 2);
  const Bytes expected = device.pageable(ground.size(), 2);
  plugin::copy_rows(&expected[to], &source[from], rows);

  const Bytes downloaded = (device.*host)(ground.size(), 2);
  const Block whole = device.allocate(source.size());
  const Block uploaded = device.allocate(ground.size());
  const Block copied = device.allocate(ground.size());
  stream.upload(whole.at(), source);
  stream.upload(uploaded.at(), ground);
  stream.upload(copied.at(), ground);
  ask(group.rows_to_device, device.handle, stream.handle, uploaded.at(to), &source[from], rows)
      .ok("strided", "rows_to_device");
  ask(group.rows_on_device, device.handle, stream.handle, copied.at(to), whole.at(from), rows)
      .ok("strided", "rows_on_device");
  ask(group.rows_to_host, device.handle, stream.handle, &downloaded[to], whole.at(from), rows)
      .ok("strided", "rows_to_host");
  stream.finish();

  const std::string what =
      " of " + std::to_string(rows.count) + " rows of " + std::to_string(rows.bytes) + " bytes";
  require_equal(downloaded, expected, "strided", "rows_to_host" + what);
  for (const auto& [block, hook] :
       {std::pair{uploaded, "rows_to_device"}, std::pair{copied, "rows_on_device"}}) {
    stream.download(downloaded, block.at());
    stream.finish();
    require_equal(downloaded, expected, "strided", hook + what);
  }
}

void strided_copies_leave_the_gaps_alone(const Target& target) {
  constexpr std::array<hoist_rows, 6> shapes{{{1, 5, 9, 6},
                                              {2, 1, 2, 3},
                                              {17, 33, 33, 33},
                                              {17, 33, 33, 50},
                                              {19, 255, 1001, 255},
                                              {40, 500, 512, 1024}}};
  Session session(target);
  for (const hoist_rows rows : shapes) {
    check_rows(session.device(), &Device::pageable, rows);
    check_rows(session.device(), &Device::pinned, rows);
  }
}

void strided_takes_many_rows_and_long_pitches(const Target& target) {
  Session session(target);
  Device& device = session.device();
  check_rows(device, &Device::pinned, {4, 100, 300 * kibibyte + 1, 101});

  // More than 16 bits can count, there and back.
  const auto& group = device.need<hoist_group_strided>(HOIST_GROUP_STRIDED);
  constexpr std::uint64_t count = 70'001;
  const Stream stream = device.create_stream();
  const Block block = device.allocate(count * 5);
  const Bytes source = device.pinned(count * 3, 1);
  const Bytes back = device.pinned(count * 3, 2);
  ask(group.rows_to_device, device.handle, stream.handle, block.at(), source.data(),
      hoist_rows{count, 3, 5, 3})
      .ok("strided", "rows_to_device");
  ask(group.rows_to_host, device.handle, stream.handle, back.data(), block.at(),
      hoist_rows{count, 3, 3, 5})
      .ok("strided", "rows_to_host");
  stream.finish();
  require_equal(back, source, "strided", "70001 rows");
}

void strided_copies_within_one_block(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const auto& group = device.need<hoist_group_strided>(HOIST_GROUP_STRIDED);
  const Stream stream = device.create_stream();
  const Block block = device.allocate(16 * kibibyte);
  const Bytes expected = device.pageable(16 * kibibyte, 1);
  const Bytes contents = device.pageable(16 * kibibyte, 1);
  stream.upload(block.at(), contents);
  // Into the gaps of the source, then beyond it with another pitch, then nothing at all.
  for (const auto& [to, rows] : {std::pair<std::uint64_t, hoist_rows>{200, {10, 100, 512, 512}},
                                 {8192, {10, 100, 101, 512}},
                                 {12000, {0, 100, 100, 100}},
                                 {12000, {10, 0, 100, 100}}}) {
    plugin::copy_rows(&expected[to], expected.data(), rows);
    ask(group.rows_on_device, device.handle, stream.handle, block.at(to), block.at(), rows)
        .ok("strided", "rows_on_device");
  }
  const Bytes back = device.pageable(expected.size());
  stream.download(back, block.at());
  stream.finish();
  require_equal(back, expected, "strided", "rows within one block");
}

}  // namespace

std::span<const Case> strided_cases() {
  static constexpr std::array all{HOIST_CASE(strided_copies_leave_the_gaps_alone),
                                  HOIST_CASE(strided_takes_many_rows_and_long_pitches),
                                  HOIST_CASE(strided_copies_within_one_block)};
  return all;
}

}  // namespace hoist::conformance
