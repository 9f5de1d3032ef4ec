package work

import (
	_ "crypto/sha256" // a digest is accepted only if its hash is linked in
)

// RunsContainers is the label of a node that has a container runtime. Its agent sets it, and the
// contract of a job with an image requires it.
const RunsContainers Labels = "ebb/containers=yes"

// An Image is the full name of a container image, which begins with its registry. So every runtime
// takes it to mean the same, and none takes it for a flag or a file.
type Image string

// An ImagePrefix is a registry, alone or with the first parts of a path in it.
type ImagePrefix string
