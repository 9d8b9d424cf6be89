# Every key of an MCP tool, so that each can be overridden. They go under solver.tools.NAME.
_target_: docvqa.tools.McpTool
remote_tool_name: ???
description: null  # what the model is told; null is the server's
image_arguments: [image]  # those that take an image, or a list of up to 32
fixed_arguments: {}  # sent with every call, and hidden from the model
images:  # as for a model
  format: jpeg
  quality: 92
  max_pixels: 16777216
  max_side: 65000
  min_side: 1
  max_aspect: 65000
  multiple_of: 1
  max_bytes: null
  max_request_bytes: 4000000
max_result_chars: 200000  # a longer result becomes clipped text

# These may change when a run is resumed. Tools with the same server settings share one connection.
send_images_as: base64  # base64, data_uri or link
server_url: ${oc.env:DOCVQA_MCP_URL,null}  # streamable HTTP
api_key: null  # its bearer token
command: []  # a stdio server, such as [python, server.py], in place of server_url
env: {}  # for that command, which also gets HOME, LOGNAME, PATH, SHELL, TERM and USER
max_in_flight: 8  # calls at once
timeout: 300  # seconds for one attempt
retry_seconds: 60  # a failed call is repeated for so long, and at least once
