package awsauth

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

var layouts = []string{
	"",
	"[]\n",
	"# nothing yet\n",
	"- rolearn: a # theirs\n  groups:\n  - g\n",
	"- rolearn: a\n  username: no newline at the end",
	"---\n    - rolearn: a\n      extra: kept\n\n    - RoleARN: b\n\n",
	"- \"rolearn\": \"a\"\r\n  \"groups\": []\r\n",
	`[{"rolearn": "a"}]`,
}

func own(n int) Entry { return Entry{"ours", NodeUsername, []string{fmt.Sprint("mark:", n)}} }

func is(entry Entry) func(Entry) bool {
	return func(e Entry) bool { return slices.Equal(e.Groups, entry.Groups) }
}

func TestEntriesAddedAndRemovedInAnyOrderLeaveNoTrace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		original := layouts[random.IntN(len(layouts))]
		text, count := original, 1+random.IntN(4)
		var err error
		for n := range count {
			if text, err = Append(text, own(n)); err != nil {
				t.Fatalf("%q: %v", original, err)
			}
		}
		for _, n := range random.Perm(count) {
			if text, err = Remove(text, is(own(n))); err != nil {
				t.Fatal(err)
			}
		}
		if text != original {
			t.Fatalf("%q became %q", original, text)
		}
	}
}

func TestOurEntryIsFoundAfterAnotherToolHasRewrittenTheList(t *testing.T) {
	text, _ := Append("- rolearn: a\n  extra: kept\n", own(1))
	asJSON, _ := yaml.YAMLToJSON([]byte(text))
	rewritten, _ := yaml.JSONToYAML(asJSON)
	if text, err := Remove(string(rewritten), is(own(1))); err != nil || text != "- extra: kept\n  rolearn: a\n" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestAListThatIsBrokenIsLeftAlone(t *testing.T) {
	for _, text := range []string{"- a: b\n c: d\n", "rolearn: a\n", "- rolearn: a\n---\n- rolearn: b\n"} {
		if changed, err := Append(text, own(1)); err == nil {
			t.Errorf("%q became %q", text, changed)
		}
	}
}

func TestFind(t *testing.T) {
	const one = `{"kind": "ConfigMap", "metadata": {"name": "aws-auth"}, "data": {"mapRoles": "x"}}`
	for content, refusal := range map[string]string{
		one: "",
		`{"kind": "List", "items": [{"kind": "Secret"}, ` + one + `]}`:                                                         "",
		"# Source: a\n---\n---\nkind: Job\ndata: 3\n---\nkind: ConfigMap\nmetadata:\n  name: aws-auth\ndata:\n  mapRoles: x\n": "",
		one + one: "2 ConfigMaps",
		strings.Replace(one, `"name"`, `"namespace": "default", "name"`, 1): "kube-system",
		"a: [": "neither YAML nor JSON",
	} {
		data, err := Find([]byte(content))
		if refusal == "" && data["mapRoles"] != "x" || refusal != "" && !strings.Contains(fmt.Sprint(err), refusal) {
			t.Errorf("%q: %v, %v", content, data, err)
		}
	}
}

func FuzzAppendAndRemove(f *testing.F) {
	for _, layout := range layouts {
		f.Add(layout)
	}
	f.Fuzz(func(t *testing.T, original string) {
		_, _ = Find([]byte(original))
		before, _ := Entries(original)
		text, err := Append(original, own(1))
		if err != nil || slices.ContainsFunc(before, is(own(1))) {
			return
		}
		text, err = Remove(text, is(own(1)))
		if after, _ := Entries(text); err != nil || !sameEntries(before, after) {
			t.Errorf("%q became %q, %v", original, text, err)
		}
	})
}
