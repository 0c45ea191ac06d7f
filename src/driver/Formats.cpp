#include "driver/Formats.h"

#include "driver/Normalize.h"
#include "driver/Tools.h"
#include "support/Names.h"

namespace lathe {

#define LATHE_FORMAT(name) extern const Format name;
#include "Formats.def"

ArrayRef<const Format *> formats() {
  static constexpr const Format *kFormats[] = {
#define LATHE_FORMAT(name) &(name),
#include "Formats.def"
  };
  return kFormats;
}

SmallVector<TargetKind> targetKinds() {
  SmallVector<TargetKind> kinds;
  for (bool hasSuffix : {true, false})
    for (const Format *format : formats())
      llvm::copy_if(format->targets, std::back_inserter(kinds),
                    [&](const TargetKind &kind) { return kind.suffixes[0].empty() != hasSuffix; });
  return kinds;
}

std::vector<std::string> targetNames() {
  std::vector<std::string> names;
  for (const TargetKind &kind : targetKinds())
    names.push_back(kind.name.str());
  return names;
}

TargetKind targetKindOf(const ConvertOptions &options) {
  auto endsOutput = [&](StringRef suffix) {
    return !suffix.empty() && StringRef(options.output).ends_with_insensitive(suffix);
  };
  for (const TargetKind &kind : targetKinds())
    if (options.to.empty()
            ? llvm::any_of(kind.suffixes, endsOutput) || endsOutput(kind.sourceSuffix)
            : options.to == kind.name)
      return kind;
  throw UsageError(format("{0}\nnote: --to takes {1}",
                          options.to.empty()
                              ? format("the suffix of {0} names no format", quoted(options.output))
                              : format("there is no target {0}", quoted(options.to)),
                          quotedList(targetNames())));
}

std::unique_ptr<Target> createTarget(const ConvertOptions &options) {
  TargetKind kind = targetKindOf(options);
  if (options.device != DeviceKind::Cpu && !kind.hasDevices)
    throw UsageError("--device is for TFLite outputs only");
  if (!options.labels.empty() && !kind.hasDevices)
    throw UsageError("--labels is for TFLite outputs only");
  if (!options.normalize.empty() && !kind.hasDevices && !hasImageSamples(options))
    throw UsageError("--normalize is for TFLite outputs only, or for images among the samples");
  std::unique_ptr<Target> target = kind.create(options);
  target->checkOptions();
  return target;
}

} // namespace lathe
