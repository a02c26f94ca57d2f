package evidence

import (
	"strings"
	"testing"
)

func TestADenialThatNamesOnlyTheRoleIsKept(t *testing.T) {
	const log = `level=info msg="STS response" arn="arn:aws:sts::1:assumed-role/node/i-0aaaaaaaaaaaaaaaa"
level=warning msg="access denied" arn="arn:aws:iam::1:role/node" error="identity is not mapped"
level=warning msg="access denied" arn="arn:aws:iam::1:role/node-2" error="not ours"
level=warning msg="access denied" arn="arn:aws:iam::1:role/node" error="not ours: i-0bbbbbbbbbbbbbbbb"
`
	if lines := AuthenticatorLines(log, "i-0aaaaaaaaaaaaaaaa"); len(lines) != 2 || strings.Contains(lines.String(), "not ours") {
		t.Errorf("got\n%s", lines)
	}
}
