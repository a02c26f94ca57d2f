package local

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// gateway is the control plane's address. The lab's network joins no other.
func gateway() netip.Prefix { return netip.MustParsePrefix("10.0.0.1/24") }

func makeBridge() (netlink.Link, error) {
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	// A fixed address: a bridge's own changes as ports come and go, which
	// would leave the machines talking to an old one.
	bridge.Name, bridge.HardwareAddr = "lab0", []byte{2, 0, 0, 0, 0, 1}
	if err := netlink.LinkAdd(bridge); err != nil {
		return nil, fmt.Errorf("making a bridge: %w", err)
	}
	return bridge, configure(&netlink.Handle{}, bridge.Name, gateway())
}

// plugIn joins the network namespace of a process to the bridge.
func plugIn(bridge netlink.Link, pid int, ip netip.Addr) error {
	cable := netlink.NewVeth(netlink.NewLinkAttrs())
	cable.Name, cable.MasterIndex = fmt.Sprintf("veth%d", ip.As4()[3]), bridge.Attrs().Index
	cable.PeerName, cable.PeerNamespace = "eth0", netlink.NsPid(pid)
	if err := netlink.LinkAdd(cable); err != nil {
		return fmt.Errorf("making a veth pair: %w", err)
	}
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return err
	}
	defer namespace.Close()
	inside, err := netlink.NewHandleAt(namespace)
	if err != nil {
		return err
	}
	defer inside.Close()
	return errors.Join(netlink.LinkSetUp(cable), configure(inside, cable.PeerName, netip.PrefixFrom(ip, gateway().Bits())))
}

// configure brings up loopback, and one interface with its address and no default route.
func configure(handle *netlink.Handle, name string, address netip.Prefix) error {
	loopback, err := handle.LinkByName("lo")
	link, err1 := handle.LinkByName(name)
	parsed, err2 := netlink.ParseAddr(address.String())
	if err := errors.Join(err, err1, err2); err != nil {
		return err
	}
	return errors.Join(handle.AddrAdd(link, parsed), handle.LinkSetUp(link), handle.LinkSetUp(loopback))
}
