"""docvqa's command line, as on a processor that cannot compute in bfloat16."""

from docvqa.cli.main import main
from docvqa.text.ocr import inference

if __name__ == "__main__":
    inference.OPENVINO_SETTINGS["INFERENCE_PRECISION_HINT"] = "f32"
    main()
