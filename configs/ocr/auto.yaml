# A PDF page's own text where it agrees with the page, and RapidOCR in this process for the rest.
_target_: docvqa.text.Auto
min_layer_characters: 300  # with fewer, OCR reads whatever else the page shows
language: null  # Tesseract's packs, such as rus or rus+eng, for scripts other than Latin, Chinese and Japanese
runtime: openvino  # or onnxruntime, or cuda, which needs onnxruntime-gpu and which we have not run on a GPU
workers: null  # pages read at once; null is one more than the cores, up to 16, as far as the memory allows
