#pragma once

#include <hoist/mpi.hpp>

#include <cstdint>
#include <vector>

#include "pass.hpp"
#include "report.hpp"
#include "sequence.hpp"

namespace gpt2 {

/// As `generate`, with each rank running its own stages. All end with the same sequence.
hoist::mpi::Portion generate(const hoist::mpi::Job& job, const std::vector<hoist::Device>& devices,
                             const hoist::Checkpoint& checkpoint, const Pass& pass,
                             Sequence& sequence);

/// The stages of all ranks. `devices` are this one's.
std::vector<StageReport> report_stages(const hoist::mpi::Job& job,
                                       const hoist::mpi::Portion& portion,
                                       const std::vector<hoist::Device>& devices);

}  // namespace gpt2
