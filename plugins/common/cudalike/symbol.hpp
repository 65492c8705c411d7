#pragma once

#include "hoist/plugin/library.hpp"

namespace hoist::cudalike {

/// A function of a vendor's library, with its name for errors.
template <class Pointer>
struct Symbol {
  Symbol(const plugin::Library& library, const char* symbol)
      : call(library.require<Pointer>(symbol)), name(symbol) {}

  Pointer call;
  const char* name;
};

}  // namespace hoist::cudalike
