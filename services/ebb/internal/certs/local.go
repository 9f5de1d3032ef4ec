package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/storage/atomicfile"
)

// LocalName is what clients on the gateway's own machine ask for. No authority may issue for it.
const LocalName = "local.ebb.invalid"

// Local returns the self-signed certificate that a file holds with its key, and makes one if there
// is none. Whoever can read the file verifies the gateway by it, whatever the operator's certificate
// names, whoever signed that, and even once it has expired.
func Local(path string) (*tls.Certificate, error) {
	if kept, err := (Files{Cert: path, Key: path}).load(time.Now()); err == nil {
		return kept, nil
	}
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		DNSNames: []string{LocalName}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, err
	}
	both := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	if err := atomicfile.Write(path, both); err != nil {
		return nil, err
	}
	return Files{Cert: path, Key: path}.load(time.Now())
}
