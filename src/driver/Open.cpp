#include "driver/Open.h"

#include "driver/Formats.h"
#include "driver/Several.h"
#include "format/Archive.h"
#include "format/TieState.h"
#include "passes/boundary/FixInput.h"
#include "spmd/Spmd.h"
#include "support/Names.h"
#include "llvm/Support/Path.h"

namespace lathe {

namespace {

constexpr StringRef kFromKeras =
    "the lathe of the Python package reads it through Keras; or convert the folder that "
    "model.export(DIR) writes";
constexpr StringRef kFromCheckpoint =
    "it holds weights and no program; restore it in TensorFlow, and export a SavedModel";

constexpr StringRef kFromPickle =
    "export the module with torch.export.save(torch.export.export(module, args), \"model.pt2\")";
constexpr StringRef kFromOthers = "export the original as ONNX, a SavedModel or StableHLO";
constexpr StringRef kFromArchive = "unpack it, or pack it as a .zip or .tar.gz";
constexpr StringRef kFromUtf16 = "save it as UTF-8";
constexpr StringRef kFromPart = "name the SavedModel's folder";

/// A kind of file that is not read, known by how it starts or else by its suffix or whole name.
struct Foreign {
  StringRef start, ending, kind, advice;
};

constexpr Foreign kForeign[] = {
    {"version https://git-lfs", "", "a Git LFS pointer", "fetch the model with `git lfs pull`"},
    {"\x89HDF", ".h5", "a Keras HDF5 file", kFromKeras},
    {"", ".keras", "a Keras archive", kFromKeras},
    {"", ".pt", "a PyTorch file", kFromPickle},
    {"", ".pth", "a PyTorch file", kFromPickle},
    {"GGUF", ".safetensors", "a file of weights with no program", kFromOthers},
    {"\x93NUMPY", ".npz", "a file of arrays", "give it with --inputs or --calibration"},
    {"", "fingerprint.pb", "a SavedModel's fingerprint", kFromPart},
    {"", "keras_metadata.pb", "a SavedModel's notes for Keras", kFromPart},
    {"model_checkpoint_path:", ".ckpt", "a TensorFlow checkpoint", kFromCheckpoint},
    {"", ".index", "a TensorFlow checkpoint", kFromCheckpoint},
    {"", ".meta", "a TensorFlow checkpoint", kFromCheckpoint},
    {"<!DOCTYPE html", "", "a web page", "download the raw file"},
    {"<html", "", "a web page", "download the raw file"},
    {"BZh", "", "a bzip2 archive", kFromArchive},
    {"\xfd"
     "7zXZ",
     "", "an xz archive", kFromArchive},
    {"\x28\xb5\x2f\xfd", "", "a zstd archive", kFromArchive},
    {"7z\xbc\xaf", "", "a 7z archive", kFromArchive},
    {"\xff\xfe", "", "text in UTF-16", kFromUtf16},
    {"\xfe\xff", "", "text in UTF-16", kFromUtf16},
};

void refuseForeignFile(StringRef path) {
  FileRef file = MappedFile::open(path);
  LATHE_REQUIRE(!file->bytes().empty(), "{0} is empty", quoted(path));
  StringRef name = llvm::sys::path::filename(path), suffix = llvm::sys::path::extension(path);
  if (suffix.starts_with(".data-"))
    suffix = ".ckpt";
  for (const Foreign &row : kForeign)
    if ((!row.start.empty() && file->bytes().starts_with_insensitive(row.start)) ||
        (!row.ending.empty() && (suffix.equals_insensitive(row.ending) || name == row.ending)))
      refuse("{0} is {1}, which is not read\nnote: {2}", quoted(path), row.kind, row.advice);
}

bool holdsCheckpoint(StringRef folder) {
  std::error_code error;
  for (llvm::sys::fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (StringRef(entry->path()).ends_with(".index"))
      return true;
  return false;
}

/// Null if none takes it.
std::unique_ptr<Source> offerToReaders(StringRef path) {
  for (const Format *format : formats())
    if (std::unique_ptr<Source> source = format->open ? format->open(path) : nullptr)
      return source;
  return nullptr;
}

SmallVector<StringRef> modelSuffixes() {
  SmallVector<StringRef> suffixes;
  for (const Format *format : formats()) {
    llvm::append_range(suffixes, format->suffixes);
    for (const TargetKind &target : format->targets)
      llvm::append_range(suffixes, target.suffixes);
  }
  llvm::erase(suffixes, "");
  return suffixes;
}

std::unique_ptr<Source> openUnpacked(StringRef path) {
  bool isFolder = llvm::sys::fs::is_directory(path);
  // A checkpoint goes by a prefix that is no file's name.
  LATHE_REQUIRE(llvm::sys::fs::exists(path) || !llvm::sys::fs::exists(path + ".index"),
                "{0} is a TensorFlow checkpoint, which is not read\nnote: {1}", quoted(path),
                kFromCheckpoint);
  if (!isFolder)
    refuseForeignFile(path);
  if (std::unique_ptr<Source> source = offerToReaders(path))
    return source;
  LATHE_REQUIRE(!isFolder || !holdsCheckpoint(path),
                "{0} is a TensorFlow checkpoint, which is not read\nnote: {1}", quoted(path),
                kFromCheckpoint);
  LATHE_REQUIRE(!isFolder, "{0} is a folder with no saved_model.pb or saved_model.pbtxt in it",
                quoted(path));
  refuse("{0} is not a model, or is damaged or cut short\n"
         "note: lathe reads SavedModels, GraphDefs, TFLite, ONNX and .pt2 files, MLIR, "
         "jax.export files and HLO protos",
         quoted(path));
}

} // namespace

std::unique_ptr<Source> openModel(StringRef path) {
  if (llvm::sys::fs::is_regular_file(path)) {
    for (const Format *format : formats())
      if (std::unique_ptr<Source> source = format->isArchive ? format->open(path) : nullptr)
        return source;
    // Some of those are zip files.
    refuseForeignFile(path);
    if (std::unique_ptr<Source> source = openArchive(path, modelSuffixes(), openUnpacked))
      return source;
  }
  return openUnpacked(path);
}

std::unique_ptr<Source> openModel(const ModelOptions &options) {
  return options.models.empty() ? openModel(options.model) : openSeveral(options.models);
}

Program readProgram(Source &source, const ModelOptions &options, mlir::MLIRContext *context) {
  Program program = source.read(options.selection, context);
  if (options.mesh.empty())
    spmd::joinDevices(*program);
  tieState(*program, options.selection);
  for (const std::string &text : options.constants)
    fixInput(*program, text);
  return program;
}

Outline outlineIfAny(Source &source, const Selection &selection) {
  try {
    return source.outline(selection);
  } catch (const Refusal &) {
    return {};
  }
}

std::unique_ptr<Source> openWritten(const Target &target, OutputFiles &files) {
  std::unique_ptr<Source> source = target.reopen(files);
  return source ? std::move(source) : offerToReaders(target.loadablePath(files));
}

Program readBack(const Target &target, OutputFiles &files, mlir::ModuleOp original) {
  std::unique_ptr<Source> source = openWritten(target, files);
  LATHE_REQUIRE(source,
                "--verify reads the output back, and lathe has no reader for {0}\n"
                "note: leave --verify out, or verify with a real runtime from Python or C++",
                target.name());
  Selection selection = {.allowCustomOps = true};
  if (!llvm::hasSingleElement(original.getOps<Function>()))
    for (Function function : original.getOps<Function>())
      selection.signatures.push_back(function.getName().str());
  return source->read(selection, original.getContext());
}

} // namespace lathe
