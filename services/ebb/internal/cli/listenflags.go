//go:build !client

package cli

import (
	"cmp"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/certs"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

// listenFlags are those of a process that serves the API.
type listenFlags struct {
	listen                          string
	pair                            certs.Files
	insecure                        bool
	config                          string
	adminTokenFile, bridgeTokenFile string
	signOnSecretFile                string
	reserve                         unit.Bytes
}

func addListenFlags(command *cobra.Command, configUsage string) *listenFlags {
	f, flags := &listenFlags{reserve: diskspace.UsualReserve}, command.Flags()
	flags.StringVar(&f.listen, "listen", client.DefaultAddress, "the `ADDRESS` for REST and gRPC")
	flags.StringVar(&f.pair.Cert, "tls-cert", "",
		"serve TLS with the certificate and chain in this PEM `FILE`, which may be renewed in place")
	flags.StringVar(&f.pair.Key, "tls-key", "", "the PEM `FILE` with the private key for --tls-cert")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	flags.BoolVar(&f.insecure, "insecure", false,
		"allow a non-loopback address without TLS; tokens are then sent unencrypted")
	flags.StringVar(&f.config, "config", "", configUsage)
	flags.StringVar(&f.adminTokenFile, "admin-token-file", "",
		"grant the token in this `FILE` to the user admin; a missing file is created with a new token")
	flags.StringVar(&f.bridgeTokenFile, "bridge-token-file", "",
		"grant the token in this `FILE` to the bridge named kubernetes; a missing file is created with a new token")
	flags.StringVar(&f.signOnSecretFile, "sign-on-secret-file", "",
		"a `FILE` with the client secret for the identity provider; not needed if Ebb is a public client")
	flags.Var(value(&f.reserve, "SIZE", f.reserve.String(), unit.ParseBytes), "log-reserve",
		"refuse new jobs while the event log has less free disk space than this")
	return f
}

func (f *listenFlags) read(logger *slog.Logger) (api serve.API, err error) {
	api.Listen, api.Reserve = f.listen, f.reserve
	if api.Tokens.Admin, err = tokenIn("--admin-token-file", f.adminTokenFile); err != nil {
		return api, err
	}
	if api.Tokens.Bridge, err = tokenIn("--bridge-token-file", f.bridgeTokenFile); err != nil {
		return api, err
	}
	if f.signOnSecretFile != "" {
		if api.SignOnSecret, err = readSecret("--sign-on-secret-file", f.signOnSecretFile); err != nil {
			return api, err
		}
	}
	if f.pair != (certs.Files{}) {
		if api.TLS, err = certs.Keep(f.pair, logger); err != nil {
			return api, err
		}
	}
	if err := checkListen(f.listen, f.insecure || api.TLS != nil); err != nil || f.config == "" {
		return api, err
	}
	document, c, err := readConfig(f.config)
	api.Config = document
	return api, cmp.Or(err, c.CheckLive(c.Without)) // only placement knows which parts are already off
}

func checkListen(address string, mayBeReached bool) error {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil:
		return refusal.Invalid.Errorf("--listen is %q, expected an address such as %s", address, client.DefaultAddress)
	case !resolved.IP.IsLoopback() && !mayBeReached:
		return refusal.Invalid.Errorf(
			"--listen is %q, which other machines can reach, and there is no TLS; give --tls-cert and --tls-key, or add --insecure if the network is trusted", address)
	}
	return nil
}
