#pragma once

namespace millrace {

// What verify and rebuild do with a document that may be another job's. See Provenance.
enum class UnknownDocuments { Refuse, Keep, Delete };

}  // namespace millrace
