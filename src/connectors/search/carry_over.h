#pragma once

#include <string>

#include "connectors/search/index_rebuild.h"

namespace millrace::search {

// Adds to the state's copy, which holds the table's right documents, what other writers put into
// the index `old`: their fields in those documents, their own documents, and those that `keeps`
// chooses. Can be repeated. If the copy has `refused` any documents, it throws rather than lose
// others' fields with one that the copy lacks.
void carry_over(const SinkParts& sink, const Ownership& ownership, const std::string& old,
                const SinkState& state, std::size_t refused, const DocumentStore::Keeps& keeps);

}  // namespace millrace::search
