package work

// A GPU names one device.
type GPU struct {
	Node  NodeName
	Index int
	UUID  string
}

// GPU returns the node's device with an index.
func (i Inventory) GPU(index int) GPU { return GPU{i.Node, index, i.Devices[index]} }

// A Condition is what keeps work off a GPU. The zero one is nothing.
type Condition struct {
	Fault      string
	WithheldBy string
}

// Usable reports whether the GPU may be given to a worker.
func (c Condition) Usable() bool { return c == Condition{} }
