' Runs inside LibreOffice. It converts the file that job.txt names to out.pdf, and answers in done.txt.
Option Explicit

' Lengths are in hundredths of a millimetre.
Const WIDEST_COLUMN = 15000
Const WIDEST_PAGE = 500000
Const ROOM_FOR_HEADERS = 5000
Const IDLE_TICKS = 1000
' Height and Width wrap around past 65 cm, which is about 135 lines.
Const LONG_CELL = "(?s)\A.{500}"
Const LONGER_CELL = "(?s)\A.{5000}"
Const TALL_CELL = "\A(?:[^\n]*+\n){100}"

Sub Serve
    Dim folder As String, idle As Long, channel As Integer, source As String, filter As String, fault As String
    folder = Environ("DOCVQA_FOLDER")
    Do While idle < IDLE_TICKS
        If FileExists(folder & "/job.txt") Then
            channel = FreeFile
            Open folder & "/job.txt" For Input As #channel
            Line Input #channel, source
            Line Input #channel, filter
            Close #channel
            Kill folder & "/job.txt"
            fault = Convert(source, Trim(filter), folder & "/out.pdf")
            Open folder & "/done.part" For Output As #channel
            Print #channel, fault
            Close #channel
            Name folder & "/done.part" As folder & "/done.txt"
            idle = 0
        End If
        idle = idle + 1
        Wait 20
    Loop
    StarDesktop.terminate()
End Sub

Function Setting(key As String, value)
    Dim pair As New com.sun.star.beans.PropertyValue
    pair.Name = key
    pair.Value = value
    Setting = pair
End Function

Function Convert(source As String, filter As String, target As String) As String
    Dim options, document, exporter As String
    On Error GoTo Failed
    ' No macro of the file runs, and no link is updated.
    options = Array(Setting("Hidden", True), Setting("MacroExecutionMode", 0), Setting("UpdateDocMode", 0))
    If filter <> "" Then options = Array(options(0), options(1), options(2), Setting("FilterName", filter), _
        Setting("FilterOptions", IIf(filter = "Text (encoded)", "UTF8,LF", "")))
    document = StarDesktop.loadComponentFromURL(source, "_blank", 0, options)
    If document.supportsService("com.sun.star.sheet.SpreadsheetDocument") Then
        If Not ShowWholeSheets(document) Then
            Convert = "tall cell"
            GoTo Closing
        End If
        exporter = "calc_pdf_Export"
    ElseIf document.supportsService("com.sun.star.presentation.PresentationDocument") Then
        NoteSlides(document)
        exporter = "impress_pdf_Export"
    Else
        createUnoService("com.sun.star.frame.DispatchHelper").executeDispatch( _
            document.CurrentController.Frame, ".uno:AcceptAllTrackedChanges", "", 0, Array())
        exporter = "writer_pdf_Export"
    End If
    options = Array(Setting("ExportNotes", True), Setting("ExportHiddenSlides", True), _
        Setting("ReduceImageResolution", False), Setting("UseLosslessCompression", True), _
        Setting("ExportFormFields", False))
    document.storeToURL(target, Array(Setting("FilterName", exporter), Setting("FilterData", options)))
    document.close(True)
    Exit Function
Failed:
    Convert = "failed at line " & Erl & ": " & Error$
    Resume Closing
Closing:
    On Error Resume Next
    document.close(True)
End Function

' Every visible cell is printed whole, beside its row's label and under its column's. Is false if one cannot be.
Function ShowWholeSheets(document) As Boolean
    Dim number As Long, sheet, cursor, used, width As Long, height As Long
    For number = 0 To document.Sheets.Count - 1
        sheet = document.Sheets.getByIndex(number)
        sheet.setPrintAreas(Array())
        If sheet.IsVisible Then
            If Holds(sheet, TALL_CELL) Then Exit Function
            cursor = sheet.createCursor()
            cursor.gotoEndOfUsedArea(False)
            used = cursor.RangeAddress
            width = WidenedColumns(sheet, used.EndColumn, used.EndRow)
            height = HeightenedRows(sheet, used)
            sheet.removeAllManualPageBreaks()
            RepeatHeader(sheet, used)
            FitPage(document, sheet, width, height)
        End If
    Next
    ShowWholeSheets = True
End Function

Function Holds(cells, pattern As String) As Boolean
    Dim search
    search = cells.createSearchDescriptor()
    search.SearchRegularExpression = True
    search.SearchString = pattern
    Holds = Not IsNull(cells.findFirst(search))
End Function

Function WidenedColumns(sheet, lastColumn As Long, lastRow As Long) As Long
    Dim number As Long, column, saved As Long, best As Long, total As Long
    For number = 0 To lastColumn
        column = sheet.Columns.getByIndex(number)
        If column.IsVisible Then
            saved = column.Width
            column.OptimalWidth = True
            best = sheet.getCellByPosition(number, 0).Size.Width
            ' A wrapped cell does not widen its column by itself.
            If (best > WIDEST_COLUMN And saved < best) Or Holds(column, LONG_CELL) Then
                column.Width = IIf(Holds(column, LONGER_CELL), 4, 1) * WIDEST_COLUMN
                sheet.getCellRangeByPosition(number, 0, number, lastRow).IsTextWrapped = True
            End If
            If column.Width < saved Then column.Width = saved
            total = total + column.Width
        End If
    Next
    WidenedColumns = total
End Function

' The lines of a cell that is too low would be printed over the rows above. Returns the greatest height.
' Each change of a height takes milliseconds, so rows are changed in ranges.
Function HeightenedRows(sheet, used) As Long
    Dim saved(used.EndRow + 1) As Long, number As Long, first As Long, height As Long, greatest As Long, rows, row, part
    rows = sheet.Rows
    For number = 0 To used.EndRow
        row = rows.getByIndex(number)
        If row.IsVisible Then saved(number) = row.Height
    Next
    For Each part In sheet.getCellRangeByPosition(0, 0, used.EndColumn, used.EndRow).queryVisibleCells()
        part.Rows.OptimalHeight = True
    Next
    ' A row that was much higher may hold a picture or a part of a merged cell, and gets its height back.
    For number = 0 To used.EndRow
        If saved(number) > 0 Then height = rows.getByIndex(number).Height Else height = 0
        If height > 0.88 * saved(number) Then saved(number) = 0 Else height = saved(number)
        If height > greatest Then greatest = height
    Next
    For number = 1 To used.EndRow + 1
        If saved(number) <> saved(first) Then
            If saved(first) > 0 Then sheet.getCellRangeByPosition(0, first, 0, number - 1).Rows.Height = saved(first)
            first = number
        End If
    Next
    HeightenedRows = greatest
End Function

' The header is the first of the top rows that fills over half of the columns.
Sub RepeatHeader(sheet, used)
    Dim row As Long, cells
    If sheet.PrintTitleRows Then Exit Sub
    For row = 0 To IIf(used.EndRow < 10, used.EndRow, 10)
        cells = sheet.getCellRangeByPosition(0, row, used.EndColumn, row)
        If 2 * cells.computeFunction(com.sun.star.sheet.GeneralFunction.COUNT) > used.EndColumn + 1 Then
            ' A row of values would be read as a further record on every page.
            If used.EndColumn > 0 And Not LooksLikeValues(sheet, row, used.EndColumn) Then
                sheet.setTitleRows(cells.RangeAddress)
                sheet.setPrintTitleRows(True)
            End If
            Exit Sub
        End If
    Next
End Sub

' A header's numbers are years or dates.
Function LooksLikeValues(sheet, row As Long, lastColumn As Long) As Boolean
    Dim number As Long, cell
    For number = 0 To lastColumn
        cell = sheet.getCellByPosition(number, row)
        If cell.Value <> 0 And (cell.Value <> Int(cell.Value) Or cell.Value < 1900 Or cell.Value > 2100) Then
            If Not IsDate(cell.String) Or IsNumeric(cell.String) Then LooksLikeValues = True
        End If
    Next
End Function

Sub FitPage(document, sheet, ByVal width As Long, ByVal height As Long)
    Dim styles, style, header, centre, number As Long, shape
    For number = 0 To sheet.DrawPage.Count - 1
        shape = sheet.DrawPage.getByIndex(number)
        If shape.Position.X + shape.Size.Width > width Then width = shape.Position.X + shape.Size.Width
    Next
    styles = document.StyleFamilies.getByName("PageStyles")
    style = styles.getByName(sheet.PageStyle)
    width = width + style.LeftMargin + style.RightMargin + 500
    If width > style.Width Then style.Width = IIf(width < WIDEST_PAGE, width, WIDEST_PAGE)
    ' A row is never split between pages.
    height = height + style.TopMargin + style.BottomMargin + ROOM_FOR_HEADERS
    If height > style.Height Then style.Height = height
    style.ScaleToPagesX = 1
    style.ScaleToPagesY = 0
    style.PrintGrid = True
    If Not style.HeaderIsOn And document.Sheets.Count > 1 Then
        style.HeaderIsOn = True
        header = style.RightPageHeaderContent
        centre = header.CenterText
        centre.insertTextContent(centre.createTextCursor(), _
            document.createInstance("com.sun.star.text.TextField.SheetName"), True)
        style.RightPageHeaderContent = header
    End If
End Sub

' The speaker's notes, and that a slide is hidden, become comments, which reach the page's text.
Sub NoteSlides(document)
    Dim number As Long, slide, part As Long, shape
    For number = 0 To document.DrawPages.Count - 1
        slide = document.DrawPages.getByIndex(number)
        If Not slide.Visible Then Comment(slide, "This slide is hidden.")
        For part = 0 To slide.NotesPage.Count - 1
            shape = slide.NotesPage.getByIndex(part)
            If shape.ShapeType = "com.sun.star.presentation.NotesShape" Then
                If Trim(shape.String) <> "" And Not shape.IsEmptyPresentationObject Then
                    Comment(slide, "Speaker's notes: " & shape.String)
                End If
            End If
        Next
    Next
End Sub

Sub Comment(slide, words As String)
    slide.createAndInsertAnnotation().TextRange.setString(words)
End Sub
