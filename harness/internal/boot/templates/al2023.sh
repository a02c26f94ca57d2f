#!/bin/bash
set -o errexit
{{.Before}}
{{.After}}
