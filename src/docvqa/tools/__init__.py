from docvqa.tools.base import ImageArgument, Tool, Variable
from docvqa.tools.crop import CropImage
from docvqa.tools.crop_policies import Boed, Lookahead, Mcmc
from docvqa.tools.crop_probes import LogprobProbe, VoteProbe
from docvqa.tools.delegate import Delegate
from docvqa.tools.document_map import DocumentMap, FileMap
from docvqa.tools.look import (
    BatchLook,
    BatchLookAtPages,
    Display,
    LookAtImage,
    LookAtPage,
    LookAtPages,
    PageImages,
)
from docvqa.tools.mcp import McpTool
from docvqa.tools.navigation import ClippedOutput, Figures, Files, Grep, PageSearch
from docvqa.tools.overview import Overview
from docvqa.tools.reading import Locate, LookAtImages, Read
from docvqa.tools.reset import ResetHistory
from docvqa.tools.tables import Tables
from docvqa.tools.text import PageTexts, TextSearch

__all__ = [
    "BatchLook",
    "BatchLookAtPages",
    "Boed",
    "ClippedOutput",
    "CropImage",
    "Delegate",
    "Display",
    "DocumentMap",
    "Figures",
    "FileMap",
    "Files",
    "Grep",
    "ImageArgument",
    "Locate",
    "LogprobProbe",
    "LookAtImage",
    "LookAtImages",
    "LookAtPage",
    "LookAtPages",
    "Lookahead",
    "Mcmc",
    "McpTool",
    "Overview",
    "PageImages",
    "PageSearch",
    "PageTexts",
    "Read",
    "ResetHistory",
    "Tables",
    "TextSearch",
    "Tool",
    "Variable",
    "VoteProbe",
]
