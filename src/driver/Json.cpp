// Reports as JSON. Programs read it, so a field keeps its name and its meaning within a version.
#include "driver/JsonValues.h"
#include "lathe/Lathe.h"
#include "support/Refusal.h"

#include <cmath>
#include <filesystem>

namespace lathe {
namespace {

constexpr int64_t kVersion = 1;

json::Value size(int64_t size) { return size == kUnknownSize ? json::Value(nullptr) : size; }

json::Value tensorJson(const TensorInfo &tensor) {
  json::Object entry{{"name", asUtf8(tensor.name)},
                     {"dtype", tensor.blob ? tensor.blob->dtype : tensor.dtype},
                     {"shape", arrayOf(tensor.shape, size)}};
  if (tensor.levels) {
    entry["scale"] = tensor.levels->scale;
    entry["zero_point"] = tensor.levels->zeroPoint;
  }
  if (tensor.error)
    entry["error"] = std::isfinite(*tensor.error) ? json::Value(*tensor.error) : nullptr;
  if (tensor.perm)
    entry["perm"] = *tensor.perm;
  if (tensor.blob) {
    entry["blob"] = tensor.blob->name;
    entry["blob_shape"] = arrayOf(tensor.blob->shape, size);
    if (!tensor.blob->next.empty())
      entry["next_blob"] = tensor.blob->next;
  }
  if (tensor.sharding) {
    entry["sharding"] = tensor.sharding->axes;
    entry["local_shape"] = tensor.sharding->localShape;
  }
  return entry;
}

json::Object portsJson(const SignatureInfo &signature) {
  json::Object ports{{"inputs", arrayOf(signature.inputs, tensorJson)},
                     {"outputs", arrayOf(signature.outputs, tensorJson)}};
  if (!signature.state.empty())
    ports["state"] = arrayOf(signature.state, tensorJson);
  return ports;
}

/// An entry of the list of signatures, which has no scales.
json::Value signatureJson(SignatureInfo signature) {
  for (TensorInfo &port : llvm::concat<TensorInfo>(signature.inputs, signature.outputs))
    port.levels.reset();
  json::Object entry = portsJson(signature);
  entry["key"] = asUtf8(signature.key);
  return entry;
}

void addMesh(const MeshInfo &mesh, json::Object &fields) {
  fields["mesh"] = arrayOf(mesh.axes, [](const auto &axis) {
    return json::Object{{"name", axis.first}, {"size", axis.second}};
  });
  if (!mesh.weights.empty())
    fields["weights"] = arrayOf(mesh.weights, tensorJson);
}

json::Value forecastJson(const Forecast &forecast) {
  auto entry = [](const OpName &op) {
    return json::Object{{"kind", op.kind}, {"name", asUtf8(op.name)}};
  };
  return json::Object{{"activation_bytes", forecast.activationBytes},
                      {"partitions", forecast.partitions},
                      {"outside", arrayOf(forecast.outside, entry)}};
}

json::Value countsJson(const std::map<std::string, int64_t> &counts) {
  json::Object fields;
  for (const auto &[kind, count] : counts)
    fields[asUtf8(kind)] = count;
  return fields;
}

json::Value surveyJson(const Survey &survey) {
  if (!survey.refusal.empty()) {
    json::Object refused{{"key", asUtf8(survey.key)},
                         {"refusal", asUtf8(survey.refusal)},
                         {"file_ops", countsJson(survey.fileOps)}};
    for (const Survey &rest : survey.behindCut) {
      refused["cut"] = asUtf8(survey.cut);
      refused["behind_cut"] = surveyJson(rest);
    }
    return refused;
  }
  json::Object refusals;
  json::Object fields{{"key", asUtf8(survey.key)},
                      {"inputs", arrayOf(survey.inputs, tensorJson)},
                      {"outputs", arrayOf(survey.outputs, tensorJson)},
                      {"state", arrayOf(survey.state, tensorJson)},
                      {"weights", survey.weights},
                      {"weight_bytes", survey.weightBytes},
                      {"flops", survey.flops},
                      {"litert", nullptr}};
  for (const Survey::Outlook &outlook : survey.targets) {
    refusals[outlook.target] =
        outlook.refusal.empty() ? json::Value(nullptr) : asUtf8(outlook.refusal);
    if (outlook.forecast)
      fields[StringRef(outlook.forecast->runtime).lower()] = forecastJson(*outlook.forecast);
  }
  json::Object devices;
  for (const Survey::Outlook &outlook : survey.devices)
    devices[outlook.device] = json::Object{
        {"refusal", outlook.refusal.empty() ? json::Value(nullptr) : asUtf8(outlook.refusal)},
        {"arena_bytes", outlook.forecast ? outlook.forecast->arenaBytes : std::nullopt}};
  fields["devices"] = std::move(devices);
  fields["file_ops"] = countsJson(survey.fileOps);
  fields["ops"] = countsJson(survey.ops);
  fields["refusals"] = std::move(refusals);
  return fields;
}

json::Object pairJson(const PortPair &pair) {
  json::Object fields{
      {"a", tensorJson(pair.a)}, {"b", tensorJson(pair.b)}, {"paired_by", pair.basis}};
  if (!pair.perm.empty())
    fields["perm"] = pair.perm;
  return fields;
}

json::Value finite(std::optional<double> x) {
  return x && std::isfinite(*x) ? json::Value(*x) : nullptr;
}

json::Value outputPairJson(const OutputPair &pair) {
  json::Object fields = pairJson(pair);
  fields["error"] = finite(pair.error);
  fields["worst"] = finite(pair.worst);
  fields["agrees"] = pair.error ? json::Value(pair.agrees) : nullptr;
  return fields;
}

json::Value partingJson(const Parting &parting) {
  auto sideJson = [](const std::optional<OpName> &op, StringRef last) {
    return json::Object{{"kind", op ? json::Value(asUtf8(op->kind)) : nullptr},
                        {"name", op ? json::Value(asUtf8(op->name)) : nullptr},
                        {"after", last.empty() ? json::Value(nullptr) : asUtf8(last)}};
  };
  return json::Object{{"a", sideJson(parting.a, parting.lastInA)},
                      {"b", sideJson(parting.b, parting.lastInB)},
                      {"error", finite(parting.error)}};
}

std::string fileOf(json::Object fields) {
  fields["version"] = kVersion;
  return format("{0:2}\n", json::Value(std::move(fields)));
}

} // namespace

std::string toJson(const Report &report) {
  json::Object fields = portsJson(report.signatures.at(0));
  if (report.signatures.size() > 1)
    fields["signatures"] = arrayOf(report.signatures, signatureJson);
  if (report.mesh)
    addMesh(*report.mesh, fields);
  if (!report.meshWeightsPath.empty()) {
    namespace fs = std::filesystem;
    fs::path file = fs::absolute(report.jsonPath.empty() ? report.path : report.jsonPath);
    fields["weights_file"] =
        asUtf8(fs::relative(fs::absolute(report.meshWeightsPath), file.parent_path()).string());
  }
  if (report.activationBytes)
    fields["activation_bytes"] = size(*report.activationBytes);
  if (report.arenaBytes)
    fields["arena_bytes"] = *report.arenaBytes;
  if (report.room)
    fields["room"] = *report.room;
  if (!report.oldestRuntime.empty())
    fields["oldest_runtime"] = report.oldestRuntime;
  if (report.keptInFloat)
    fields["kept_in_float"] =
        arrayOf(*report.keptInFloat, [](const OpName &layer) { return asUtf8(layer.name); });
  if (!report.warnings.empty())
    fields["warnings"] = arrayOf(report.warnings, asUtf8);
  fields["assumptions"] = arrayOf(report.assumptions, asUtf8);
  return fileOf(std::move(fields));
}

std::string toJson(const Difference &difference) {
  return fileOf(
      json::Object{{"agrees", difference.agrees},
                   {"tolerance", finite(difference.tolerance)},
                   {"max_error", finite(difference.maxError)},
                   {"inputs", arrayOf(difference.inputs, pairJson)},
                   {"outputs", arrayOf(difference.outputs, outputPairJson)},
                   {"only_in_a", arrayOf(difference.onlyInA, tensorJson)},
                   {"only_in_b", arrayOf(difference.onlyInB, tensorJson)},
                   {"parting", difference.parting ? partingJson(*difference.parting) : nullptr}});
}

std::string toJson(const Inspection &inspection) {
  if (!inspection.mesh)
    return fileOf(json::Object{{"kind", inspection.kind},
                               {"signatures", arrayOf(inspection.signatures, surveyJson)}});
  const MeshInfo &mesh = *inspection.mesh;
  json::Object fields = portsJson(inspection.signatures.at(0));
  addMesh(mesh, fields);
  fields["collectives"] = arrayOf(mesh.collectives, [](const MeshInfo::Collective &one) {
    return json::Object{
        {"kind", one.kind}, {"name", asUtf8(one.name)}, {"axes", one.axes}, {"bytes", one.bytes}};
  });
  fields["tensors"] = arrayOf(mesh.tensors, tensorJson);
  fields["flops"] = mesh.flops;
  fields["peak_bytes"] = mesh.peakBytes;
  fields["cost"] = mesh.cost;
  if (mesh.gap)
    fields["gap"] = *mesh.gap;
  return fileOf(std::move(fields));
}

} // namespace lathe
