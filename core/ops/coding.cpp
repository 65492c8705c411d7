#include "ops/coding.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "backend/builtin.hpp"
#include "ops/operands.hpp"

namespace hoist::ops {

bool queue_decoding(backend::Stream& stream, const QuantizedTensor& from, const Buffer& to,
                    const CodingOptions& options) {
  const QuantizedForm& form = from.form();
  const std::vector<Tensor> companions = from.companions();
  backend::Decoding job{form.layout, form.dtype, to, from.data().buffer()};
  const backend::Device& device = stream.device();
  if (companions.size() <= job.scales.size() && device.can_decode(form.layout, form.dtype)) {
    std::ranges::transform(companions, job.scales.begin(), &Tensor::buffer);
    // A tensor whose blocks span its rows counts as one row.
    const std::uint64_t elements = elements_of(form.shape);
    const std::uint64_t granule = from.layout()->granules(form.shape).elements;
    job.rows = !form.shape.empty() && elements / form.shape[0] % granule == 0 ? form.shape[0] : 1;
    job.columns = elements / job.rows;
    stream.decode(job);
    return true;
  }
  if (!device.info().host_addressable || !device.capabilities().host_functions) return false;
  stream.run([from, to, options] {
    from.layout()->decode(range_of(from), to.data(), from.dtype(), options);
  });
  return true;
}

QuantizedTensor quantize(const Tensor& from, std::shared_ptr<const Layout> layout,
                         const Device& device, const CodingOptions& options) {
  const Shape shape = (from.is_transposed() ? from.transposed() : from).shape();
  const std::byte* values = address_of(from).data();
  const float amax =
      layout->info().needs_amax ? largest_magnitude(values, from.dtype(), elements_of(shape)) : 0;
  NamedTensors parts;
  for (const PartInfo& part : layout->parts(shape)) {
    parts.emplace(part.name, Tensor(part.dtype, part.shape, device.allocate_host(part.bytes)));
  }
  // Nothing decodes to fp8, and bf16 holds all its values.
  const DType dtype = bits_of(from.dtype()) == 8 ? DType::bf16 : from.dtype();
  const QuantizedTensor result(std::move(layout), shape, dtype, std::move(parts));

  const Layout& coder = *result.layout();
  const auto range = range_of<MutablePackedRange>(result);
  coder.calibrate(shape, amax, range.companions);
  coder.encode(values, from.dtype(), range, options);
  const std::uint64_t written = range.count * coder.granules(shape).bytes;
  std::ranges::fill(result.data().host().subspan(written), std::byte());
  return from.is_transposed() ? result.transposed() : result;
}

}  // namespace hoist::ops
