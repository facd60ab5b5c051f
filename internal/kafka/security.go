package kafka

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Login is how to authenticate by SASL.
type Login struct {
	// Mechanism is plain, scram-sha-256, scram-sha-512 or oauthbearer.
	Mechanism string
	Username  string
	// Secret returns the password or token. It is called at each login.
	Secret func() (string, error)
}

// SecretFile returns a secret that is read afresh each time, so that it can rotate.
func SecretFile(path string) func() (string, error) {
	return func() (string, error) {
		data, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("reading the SASL secret: %w", err)
		}
		// Editors and echo add these, and no secret that a file can hold ends with them.
		secret := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
		if secret == "" {
			return "", fmt.Errorf("the SASL secret in %s is empty", path)
		}
		return secret, nil
	}
}

func (l *Login) mechanism() sasl.Mechanism {
	scramAuth := func(context.Context) (scram.Auth, error) {
		password, err := l.Secret()
		return scram.Auth{User: l.Username, Pass: password}, err
	}
	switch l.Mechanism {
	case "scram-sha-256":
		return scram.Sha256(scramAuth)
	case "scram-sha-512":
		return scram.Sha512(scramAuth)
	case "oauthbearer":
		return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
			token, err := l.Secret()
			return oauth.Auth{Token: strings.TrimSpace(token)}, err
		})
	}
	return plain.Plain(func(context.Context) (plain.Auth, error) {
		password, err := l.Secret()
		return plain.Auth{User: l.Username, Pass: password}, err
	})
}
