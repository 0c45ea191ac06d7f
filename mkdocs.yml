site_name: Tensorlathe
site_dir: build/site
# The pages then open from a folder too, with no server.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: requirements.txt

theme:
  name: readthedocs
  # It would be fetched from another site.
  highlightjs: false
extra_css: [site.css]

nav:
  - Overview: index.md
  - Guide:
      - guide/install.md
      - guide/first-conversion.md
      - guide/pytorch-to-phone.md
      - guide/microcontroller.md
      - guide/quantizing.md
      - guide/language-model.md
      - guide/mesh.md
      - guide/refusals.md
  - Reference:
      - Interfaces:
          - reference/command-line.md
          - reference/python.md
          - reference/library.md
          - reference/samples.md
          - reference/compare.md
          - reference/html-report.md
          - reference/tflite-convert.md
          - reference/mlir2ncnn.md
      - Sources:
          - reference/pytorch.md
          - reference/tensorflow.md
          - reference/jax.md
          - reference/stablehlo-formats.md
          - reference/onnx-input.md
          - reference/tflite-input.md
      - Targets:
          - reference/targets.md
          - reference/tflite.md
          - reference/gpu.md
          - reference/devices.md
          - reference/ncnn.md
          - reference/onnx-output.md
          - reference/xla.md
      - Transformations:
          - reference/quantization.md
          - reference/streaming.md
          - reference/language-models.md
          - reference/sharding.md
          - reference/running-on-a-mesh.md
      - What converts:
          - reference/ops.md
          - reference/control-flow.md
          - reference/state.md
          - reference/training.md
          - reference/features.md
          - reference/linear-algebra.md
          - reference/limits.md
      - reference/glossary.md
  - Internals:
      - internals/architecture.md
      - internals/extending.md
      - internals/readers.md
      - internals/loops.md
      - internals/tflite-speed.md
      - internals/quantization-methods.md
      - internals/quantization-weights.md
      - internals/streaming.md
      - internals/partitioner.md
      - internals/fuzzing.md
  - Measurements:
      - measurements/benchmarks.md
      - measurements/pytorch-sweep.md
      - measurements/quantization-accuracy.md
      - measurements/language-models.md
      - measurements/microcontrollers.md
      - measurements/ncnn.md
      - measurements/profiles.md
      - measurements/mesh.md
