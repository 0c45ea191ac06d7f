// Each device is a thread with an interpreter of its own, and they meet at collectives.
#include "ir/dialect/MeshOps.h"
#include "ir/ops/Kernels.h"
#include "run/Interpreter.h"
#include "spmd/Blocks.h"
#include "spmd/Spmd.h"
#include "support/Names.h"
#include "llvm/ADT/ScopeExit.h"

#include <condition_variable>
#include <future>

namespace lathe::spmd {
namespace {

/// What place `own` of a group gets, where `inputs` are those of all its places.
Tensor receive(mlir::Operation *op, ArrayRef<Tensor> inputs, int64_t own) {
  Val result = op->getResult(0);
  if (auto moving = dyn_cast<PermuteOp>(op)) {
    int64_t source = moving.getSources()[own];
    return source < 0 ? Tensor::zeros(result.dtype(), result.shape()) : inputs[source];
  }
  SmallVector<Tensor> parts(inputs);
  if (auto split = op->getAttrOfType<mlir::IntegerAttr>("split")) {
    int64_t size = parts[0].dim(split.getInt()) / std::ssize(parts);
    for (Tensor &part : parts)
      part = part.slice(split.getInt(), own * size, size);
  }
  if (auto combiner = op->getAttrOfType<CombinerAttr>("combiner"))
    return std::accumulate(parts.begin() + 1, parts.end(), parts[0],
                           [&](const Tensor &a, const Tensor &b) {
                             return evaluateBinary(functionOf(combiner.getValue()), a, b);
                           });
  Tensor all = Tensor::empty(result.dtype(), result.shape());
  int64_t axis = op->getAttrOfType<mlir::IntegerAttr>("joined").getInt();
  for (auto [place, part] : llvm::enumerate(parts))
    all.slice(axis, place * part.dim(axis), part.dim(axis)).assign(part);
  return all;
}

/// Only the devices of a group wait for each other, since groups may take different ways.
class Network {
public:
  explicit Network(int64_t devices) : running(devices) {}

  Tensors run(Interpreter &interpreter, Function function, int64_t device,
              ArrayRef<Tensor> inputs) {
    interpreter.runOther = [&](mlir::Operation *op, ArrayRef<Tensor> operands) {
      LATHE_REQUIRE(isCollective(op) || isa<DeviceIdOp>(op),
                    "the interpreter cannot run a custom op");
      return Tensors{operands.empty() ? Tensor::scalar(DType::I32, device)
                                      : exchange(op, device, operands[0])};
    };
    llvm::scope_exit ending([&] { leave(); });
    try {
      return interpreter.call(function, inputs);
    } catch (const Abandoned &) {
      isAbandoned = true;
      return {};
    }
  }

  /// Takes one device out. Those that wait for it stop once no other runs.
  void leave() {
    std::scoped_lock lock(mutex);
    if (--running == 0)
      changed.notify_all();
  }

  /// Whether a device has waited in vain.
  std::atomic<bool> isAbandoned = false;

private:
  struct Abandoned {};
  struct Meeting {
    std::vector<Tensor> offered;
    size_t arrived = 0;
  };

  Tensor exchange(mlir::Operation *op, int64_t device, const Tensor &x) {
    IntsRef axes = meshAxesOf(op);
    Mesh mesh = meshOf(op);
    int64_t size = mesh.count(axes), place = mesh.position(device, axes);
    std::pair group(op, mesh.position(device, otherAxes(axes, mesh.sizes.size())));
    std::unique_lock lock(mutex);
    std::shared_ptr<Meeting> meeting =
        meetings.try_emplace(group, std::make_shared<Meeting>()).first->second;
    meeting->offered.resize(size);
    meeting->offered[place] = x;
    bool isLast = ++meeting->arrived == size;
    running += isLast ? size - 1 : -1;
    if (isLast)
      meetings.erase(group);
    if (isLast || running == 0)
      changed.notify_all();
    changed.wait(lock, [&] { return meeting->arrived == size || running <= 0; });
    if (meeting->arrived != size)
      throw Abandoned();
    lock.unlock();
    return receive(op, meeting->offered, place);
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<mlir::Operation *, int64_t>, std::shared_ptr<Meeting>> meetings;
  /// The devices that have not ended, and do not wait.
  int64_t running;
};

Tensor assemble(const Mesh &mesh, const Placement &output, ArrayRef<Tensor> blocks) {
  Tensor whole = Tensor::empty(blocks[0].dtype(), output.shape);
  auto unpadded = [&](int64_t device) {
    return blocks[device]
        .slice(Ints(whole.rank()), ownedPart(whole, mesh, output.layout, device).shape())
        .dense();
  };
  for (int64_t device : range(mesh.devices()))
    ownedPart(whole, mesh, output.layout, device).assign(unpadded(device));
  for (int64_t device : range(mesh.devices()))
    LATHE_REQUIRE(ownedPart(whole, mesh, output.layout, device).dense().bytes() ==
                      unpadded(device).bytes(),
                  "the replicas of {0} disagree", quoted(output.name));
  return whole;
}

} // namespace

Tensors simulate(mlir::ModuleOp program, const Plan &plan, ArrayRef<Tensor> inputs) {
  const Mesh &mesh = plan.mesh;
  LATHE_REQUIRE(mesh.devices() <= kMostDevices, "the interpreter simulates at most {0} devices",
                kMostDevices);
  SmallVector<Tensor, 6> wholes = join(inputs, plan.weights);
  std::vector<SmallVector<Tensor>> blocks(mesh.devices());
  for (auto [whole, input] : llvm::zip(wholes, plan.inputs)) {
    LATHE_REQUIRE(whole.dtype() == input.dtype && whole.shape() == IntsRef(input.shape),
                  "the input {0} must be {1}, not {2}", quoted(input.name),
                  typeText(Spec::of(input.dtype, input.shape)), typeText(whole));
    // The padding spoils any result that reads it.
    whole = whole.resident();
    for (auto [device, own] : llvm::enumerate(blocks))
      own.push_back(blockOf(whole, mesh, input.layout, device, isFloat(input.dtype) ? NAN : 1));
  }

  Function function = *program.getOps<Function>().begin();
  std::vector<Interpreter> interpreters(mesh.devices(), Interpreter(program));
  Network network(mesh.devices());
  std::vector<std::future<Tensors>> running;
  running.reserve(mesh.devices());
  try {
    // Those that have started would wait for the others for ever.
    llvm::scope_exit release([&] {
      for (int64_t device = std::ssize(running); device < mesh.devices(); ++device)
        network.leave();
    });
    for (int64_t device : range(mesh.devices()))
      running.push_back(std::async(std::launch::async, [&, device] {
        return network.run(interpreters[device], function, device, blocks[device]);
      }));
  } catch (const std::system_error &error) {
    refuse("cannot start a thread for each of {0} devices: {1}", mesh.devices(),
           error.code().message());
  }
  auto results =
      llvm::map_to_vector(running, [](std::future<Tensors> &device) { return device.get(); });
  LATHE_REQUIRE(!network.isAbandoned, "some devices wait in a collective that others never reach");

  Tensors outputs;
  for (auto [index, output] : llvm::enumerate(plan.outputs))
    outputs.push_back(assemble(mesh, output, llvm::map_to_vector(results, [&](const Tensors &own) {
                                 return own[index];
                               })));
  return outputs;
}

} // namespace lathe::spmd
