version: v2
lint:
  use: [STANDARD]
  # Google's API conventions return the resource itself, not a wrapper around it.
  except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME, RPC_REQUEST_STANDARD_NAME]
breaking:
  use: [FILE]
