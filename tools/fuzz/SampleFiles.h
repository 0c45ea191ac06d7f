// Images, sounds and tables, each decoded and fitted to an input that its length chooses.
#pragma once

#include "Subjects.h"

namespace lathe::fuzz {

void fitImage(const Parts &parts, const std::string &folder);
void fitSound(const Parts &parts, const std::string &folder);
void fitTable(const Parts &parts, const std::string &folder);

/// Mends the checksums of a PNG file's chunks.
void sealPng(Parts &parts);

} // namespace lathe::fuzz
