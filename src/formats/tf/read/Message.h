// Protocol buffers in files, binary or text.
#pragma once

#include "support/MappedFile.h"

#include <google/protobuf/message.h>

namespace lathe::tf {

/// The name of the first field if `bytes` looks like a text message, or else nothing.
StringRef firstTextField(StringRef bytes);

/// Refuses the stub that Git leaves in place of a large file. `kind` is the file's description.
void refuseLfsPointer(const MappedFile &file, StringRef kind);

/// Fills `message` from a file, or refuses with `kind` as the file's description. In a binary file,
/// functions, StableHLO modules and the content of large tensors stay where they are, and only
/// their positions are noted.
void parseMessage(const MappedFile &file, StringRef kind, google::protobuf::Message &message);
/// The same for a binary message that is a `part` of the file.
void parsePart(const MappedFile &file, StringRef part, StringRef kind,
               google::protobuf::Message &message);

/// Fills `message` from text, and gives the first error, if any.
std::optional<std::string> parseTextMessage(StringRef text, google::protobuf::Message &message);

} // namespace lathe::tf
