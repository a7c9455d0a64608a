"""How long lists are handed to the pages."""

from typing import Annotated

from fastapi import Query

PAGE = 50
Offset = Annotated[int, Query(ge=0, le=10**9)]
