package up

import (
	"net"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// outwardAddress returns an address for this machine's node if the gateway listens on all of them.
// Its agent then connects over loopback, which is no address to give to other nodes.
func outwardAddress(listener net.Listener) work.Address {
	if listening, ok := listener.Addr().(*net.TCPAddr); !ok || !listening.IP.IsUnspecified() {
		return ""
	}
	var own []net.Addr
	interfaces, _ := net.Interfaces() // without them, loopback is all that is known
	for _, i := range interfaces {
		if addresses, err := i.Addrs(); err == nil && i.Flags&net.FlagRunning != 0 {
			own = append(own, addresses...)
		}
	}
	return firstOutward(own)
}

// firstOutward prefers IPv4, which more launchers can use.
func firstOutward(addresses []net.Addr) (found work.Address) {
	for _, address := range addresses {
		switch network, ok := address.(*net.IPNet); {
		case !ok || !network.IP.IsGlobalUnicast():
		case network.IP.To4() != nil:
			return work.Address(network.IP.String())
		case found == "":
			found = work.Address(network.IP.String())
		}
	}
	return found
}
